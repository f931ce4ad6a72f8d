pbricks_add_test(groups_test SOURCES barriers_test.cpp collectives_test.cpp atomics_test.cpp LINK pbricks KERNELS
                 PROVIDERS seq native cpu cuda opencl level-zero vulkan)
pbricks_add_test(native_groups_test SOURCES native_test.cpp LINK pbricks)
pbricks_add_test(group_code_test SOURCES code_test.cpp LINK pbricks_internal KERNELS)

pbricks_add_test(meshes_test SOURCES gradients_test.cpp launch_test.cpp
                 LINK pbricks KERNELS PROVIDERS seq native cpu cuda opencl level-zero vulkan)
pbricks_add_test(map_test SOURCES map_test.cpp LINK pbricks)

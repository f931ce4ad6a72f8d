pbricks_add_test(algorithms_test SOURCES scan_test.cpp sort_test.cpp tridiagonal_test.cpp
                 LINK pbricks KERNELS PROVIDERS seq cpu cuda opencl level-zero vulkan)
# Lavapipe takes minutes to compile these kernels with many barriers.
set_tests_properties(algorithms_test.vulkan PROPERTIES LABELS "spirv;slow" TIMEOUT 3600)

pbricks_add_test(algorithms_test SOURCES scan_test.cpp sort_test.cpp tridiagonal_test.cpp
                 LINK pbricks KERNELS PROVIDERS seq cpu cuda opencl level-zero vulkan SLOW_ON level-zero vulkan)

pbricks_add_test(gradients_test SOURCES kernels_test.cpp refusals_test.cpp tape_test.cpp LINK pbricks KERNELS PER_PROVIDER
                 SLOW_ON level-zero vulkan)

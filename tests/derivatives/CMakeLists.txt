add_library(pbricks_smooth_kernels STATIC interpreted.cpp smooth_kernels.cpp)
pbricks_configure(pbricks_smooth_kernels)
target_compile_options(pbricks_smooth_kernels PRIVATE -O0)
target_link_libraries(pbricks_smooth_kernels PUBLIC pbricks_random_kernels)

pbricks_add_test(derivatives_test SOURCES passes_test.cpp random_test.cpp LINK pbricks_smooth_kernels)
pbricks_add_test(compiled_derivatives_test SOURCES provider_test.cpp LINK pbricks_smooth_kernels pbricks_internal PER_PROVIDER
                 SLOW_ON level-zero vulkan)

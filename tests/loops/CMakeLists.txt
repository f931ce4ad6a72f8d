pbricks_add_test(loops_test SOURCES aliases_test.cpp bricks_test.cpp containers_test.cpp for_each_test.cpp
                 resident_test.cpp seq_test.cpp LINK pbricks KERNELS PER_PROVIDER)

# Clang gives the plugin other code when it optimises.
pbricks_add_test(optimized_loops_test SOURCES containers_test.cpp LINK pbricks KERNELS PROVIDERS cpu)
target_compile_options(optimized_loops_test PRIVATE -O3)

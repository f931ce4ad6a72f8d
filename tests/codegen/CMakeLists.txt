add_library(pbricks_random_kernels STATIC random/accesses.cpp random/loops.cpp random/operations.cpp random/oracle.cpp
                                          random/trial.cpp random/values.cpp)
pbricks_configure(pbricks_random_kernels)
target_compile_options(pbricks_random_kernels PRIVATE -O0)
target_link_libraries(pbricks_random_kernels PUBLIC pbricks_ir)

add_library(pbricks_comparison STATIC comparison.cpp coverage.cpp execution.cpp machine.cpp simulated_gpu.cpp)
pbricks_configure(pbricks_comparison)
target_compile_options(pbricks_comparison PRIVATE -O0)
target_link_libraries(pbricks_comparison PUBLIC pbricks_random_kernels pbricks_codegen Catch2::Catch2)

pbricks_add_test(codegen_test SOURCES codegen_test.cpp LINK pbricks_comparison pbricks_internal PER_PROVIDER)
pbricks_add_test(targets_test SOURCES targets_test.cpp LINK pbricks_comparison LIBCLC)

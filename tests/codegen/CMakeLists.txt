add_library(pbricks_random_kernels STATIC random/accesses.cpp random/operations.cpp random/oracle.cpp random/trial.cpp
                                          random/values.cpp)
pbricks_configure(pbricks_random_kernels)
target_compile_options(pbricks_random_kernels PRIVATE -O0)
target_link_libraries(pbricks_random_kernels PUBLIC pbricks_ir)

pbricks_add_test(math_library_test SOURCES library_test.cpp LINK pbricks_codegen pbricks_llvm_headers LIBCLC)
pbricks_add_test(math_test SOURCES accuracy_test.cpp LINK pbricks KERNELS PER_PROVIDER SLOW_ON vulkan)

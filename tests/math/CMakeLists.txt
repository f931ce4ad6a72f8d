pbricks_add_test(math_library_test SOURCES library_test.cpp LINK pbricks_codegen pbricks_llvm_headers LIBCLC)
pbricks_add_test(math_test SOURCES accuracy_test.cpp LINK pbricks KERNELS PER_PROVIDER)
# Lavapipe compiles a kernel with every function slowly.
set_tests_properties(math_test.vulkan PROPERTIES LABELS "spirv;slow" TIMEOUT 3600)

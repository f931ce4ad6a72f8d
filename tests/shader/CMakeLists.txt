pbricks_add_test(shader_test SOURCES floats_test.cpp passes_test.cpp LINK pbricks_comparison LIBCLC)

pbricks_add_test(patterns_test SOURCES patterns_test.cpp LINK pbricks KERNELS PROVIDERS cpu cuda)

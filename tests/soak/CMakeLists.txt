pbricks_add_test(soak_test SOURCES soak_test.cpp LINK pbricks Threads::Threads KERNELS)

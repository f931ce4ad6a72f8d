pbricks_add_test(cpu_test SOURCES atomics_test.cpp shapes_test.cpp LINK pbricks KERNELS PROVIDERS cpu)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  pbricks_add_run(cpu_test.avx2 cpu_test)
  set_property(TEST cpu_test.avx2 APPEND PROPERTY ENVIRONMENT PBRICKS_PROVIDER=cpu PBRICKS_CPU=x86-64-v3)
endif()

pbricks_add_test(cpu_schedules_test SOURCES passes_test.cpp schedules_test.cpp LINK pbricks_codegen)

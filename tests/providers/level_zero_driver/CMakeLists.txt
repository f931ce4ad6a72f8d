find_package(OpenCL REQUIRED)

# The loader refuses a driver that lacks any table of functions, so the rest are weak and empty.
set(empty_tables "")
foreach(api ze zes zet)
  file(STRINGS "${PBRICKS_LEVEL_ZERO_DIR}/level_zero/${api}_ddi.h" names REGEX "^${api}Get.*ProcAddrTable\\($")
  foreach(name IN LISTS names)
    string(APPEND empty_tables "__attribute__((weak)) int ${name}int version, void* table) { return 0; }\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT empty_tables.c CONTENT "${empty_tables}")
add_library(level_zero_empty_tables OBJECT "${CMAKE_CURRENT_BINARY_DIR}/empty_tables.c")
set_target_properties(level_zero_empty_tables PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_COMPILE_COMMANDS OFF)

add_library(level_zero_test_driver MODULE device.cpp commands.cpp)
pbricks_configure(level_zero_test_driver)
target_link_libraries(level_zero_test_driver PRIVATE level_zero_empty_tables OpenCL::OpenCL pbricks_other_headers)

# The parts of the C library that are plain arithmetic, as bitcode for kernels to inline.
set(support_source "${CMAKE_CURRENT_SOURCE_DIR}/support/library.cpp")
set(support_bitcode "${CMAKE_CURRENT_BINARY_DIR}/support.bc")
set(support_bytes "${CMAKE_CURRENT_BINARY_DIR}/support_bitcode.inc")
find_program(PBRICKS_LLVM_CLANG NAMES clang++ clang++-22 HINTS "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)
add_custom_command(
  OUTPUT "${support_bytes}"
  BYPRODUCTS "${support_bitcode}"
  COMMAND "${PBRICKS_LLVM_CLANG}" -std=c++20 -O0 -ffp-contract=off -fno-math-errno -fno-exceptions -Wall -Wextra
          -emit-llvm -c "${support_source}" -o "${support_bitcode}"
  COMMAND "${CMAKE_COMMAND}" "-DINPUT=${support_bitcode}" "-DOUTPUT=${support_bytes}"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/support/to_initializer.cmake"
  DEPENDS "${support_source}" support/floats.hpp support/complex_arithmetic.hpp support/complex_functions.hpp
          support/to_initializer.cmake
  VERBATIM)
set_source_files_properties("${support_source}" PROPERTIES HEADER_FILE_ONLY ON)
set_source_files_properties(support_bitcode.cpp PROPERTIES
  OBJECT_DEPENDS "${support_bytes}"
  INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")

# Clang supplies LLVM's symbols when it loads the plugin.
pbricks_add_layer(pbricks_plugin MODULE)
target_link_libraries(pbricks_plugin PRIVATE pbricks_ir pbricks_llvm_headers)

# The parts of the C library that are plain arithmetic, as bitcode for kernels to inline.
set(support_source "${CMAKE_CURRENT_SOURCE_DIR}/support/library.cpp")
set(support_bitcode "${CMAKE_CURRENT_BINARY_DIR}/support.bc")
find_program(PBRICKS_LLVM_CLANG NAMES clang++ clang++-22 HINTS "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)
add_custom_command(
  OUTPUT "${support_bitcode}"
  COMMAND "${PBRICKS_LLVM_CLANG}" -std=c++20 -O0 -ffp-contract=off -fno-math-errno -fno-exceptions -Wall -Wextra
          -emit-llvm -c "${support_source}" -o "${support_bitcode}"
  DEPENDS "${support_source}"
  VERBATIM)
set_source_files_properties("${support_source}" PROPERTIES HEADER_FILE_ONLY ON)
set_source_files_properties(support_bitcode.cpp PROPERTIES
  OBJECT_DEPENDS "${support_bitcode}"
  COMPILE_DEFINITIONS "PBRICKS_SUPPORT_BITCODE=\"${support_bitcode}\"")

# Clang supplies LLVM's symbols when it loads the plugin.
pbricks_add_layer(pbricks_plugin MODULE)
target_link_libraries(pbricks_plugin PRIVATE pbricks_ir pbricks_llvm_headers)

# pbricks_usage: what a file with kernels is compiled with, inside the build tree.

# Compilers load a copy that is rewritten only when it differs, so relinking alone recompiles no kernel.
# Ninja also matches a custom command's output, unlike a library's, to the absolute path in a depfile.
set(PBRICKS_PLUGIN_FILE "${PROJECT_BINARY_DIR}/pbricks-plugin.so")
add_custom_command(OUTPUT "${PBRICKS_PLUGIN_FILE}" DEPENDS pbricks_plugin $<TARGET_FILE:pbricks_plugin> VERBATIM
                   COMMAND "${CMAKE_COMMAND}" -E copy_if_different $<TARGET_FILE:pbricks_plugin> "${PBRICKS_PLUGIN_FILE}")
add_custom_target(pbricks_plugin_file ALL DEPENDS "${PBRICKS_PLUGIN_FILE}")

add_library(pbricks_usage INTERFACE)
add_dependencies(pbricks_usage pbricks_plugin_file)
target_compile_features(pbricks_usage INTERFACE cxx_std_20)
target_include_directories(pbricks_usage INTERFACE "${PROJECT_SOURCE_DIR}/include")
_pbricks_set_usage(pbricks_usage "${PBRICKS_PLUGIN_FILE}")

pbricks_add_run(aarch64 "${CMAKE_CURRENT_SOURCE_DIR}/emulate.sh" "${PROJECT_BINARY_DIR}/aarch64" "${PBRICKS_PLUGIN_FILE}")
set_tests_properties(aarch64 PROPERTIES LABELS slow TIMEOUT 7200)

pbricks_add_run(structure_includes "${CMAKE_CURRENT_SOURCE_DIR}/includes.sh" "${PROJECT_SOURCE_DIR}")

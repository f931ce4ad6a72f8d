file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
find_package(MPI QUIET COMPONENTS CXX)
list(TRANSFORM MPI_CXX_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mpi_flags)
pbricks_add_run(docs "${CMAKE_CURRENT_SOURCE_DIR}/check.sh" ${pages} --
                "${PBRICKS_CLANG}" "-I${PROJECT_SOURCE_DIR}/include" "-I${PROJECT_SOURCE_DIR}" ${mpi_flags})

add_executable(sample_program sample.cpp)
pbricks_configure(sample_program)
target_link_libraries(sample_program PRIVATE pbricks)
_pbricks_use_plugin(sample_program sample.cpp)

pbricks_add_test(command_test SOURCES command_test.cpp)
add_dependencies(command_test pbricks_command sample_program)
target_compile_definitions(command_test PRIVATE COMMAND_PROGRAM="$<TARGET_FILE:pbricks_command>"
                                                SAMPLE_PROGRAM="$<TARGET_FILE:sample_program>")

pbricks_add_test(passes_test SOURCES passes_test.cpp)
add_dependencies(passes_test pbricks_command)
target_compile_definitions(passes_test PRIVATE COMMAND_PROGRAM="$<TARGET_FILE:pbricks_command>"
                                               PASS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/passes")

find_program(PBRICKS_ptxas ptxas PATHS /usr/local/cuda/bin)
find_program(PBRICKS_ocloc ocloc)
foreach(compiler ptxas ocloc)
  if(PBRICKS_${compiler})
    pbricks_add_run(every_kernel.${compiler} "${CMAKE_CURRENT_SOURCE_DIR}/vendor_compiler.sh" ${compiler}
                    "${PBRICKS_${compiler}}" "$<TARGET_FILE:pbricks_command>" "${PROJECT_BINARY_DIR}/tests/bin")
  else()
    pbricks_add_skip(every_kernel.${compiler} "${compiler} is not installed")
  endif()
endforeach()
# ocloc_test compiles a few of these, which hold every kind of instruction.
set_tests_properties(every_kernel.ocloc PROPERTIES LABELS slow TIMEOUT 3600)

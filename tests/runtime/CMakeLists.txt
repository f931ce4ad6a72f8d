pbricks_add_test(runtime_test SOURCES bricks_test.cpp errors_test.cpp native_test.cpp scalars_test.cpp streams_test.cpp
                 sums_test.cpp threads_test.cpp LINK pbricks KERNELS PER_PROVIDER)
pbricks_add_test(scheduler_test SOURCES rig.cpp scheduler_test.cpp failures_test.cpp launches_test.cpp
                 LINK pbricks_internal KERNELS)

add_executable(runtime_program program.cpp)
pbricks_configure(runtime_program)
target_link_libraries(runtime_program PRIVATE pbricks)
target_compile_options(runtime_program PRIVATE -O0 -g)
_pbricks_use_plugin(runtime_program program.cpp)
foreach(check lifetime trace debugger)
  pbricks_add_run(runtime_${check} "${CMAKE_COMMAND}" "-DPROGRAM=$<TARGET_FILE:runtime_program>" -DCHECK=${check}
                  -P "${CMAKE_CURRENT_SOURCE_DIR}/program.cmake")
  set_tests_properties(runtime_${check} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
endforeach()

# Clang checks that each misuse gives its own error and no other.
pbricks_add_run(runtime_misuse "${PBRICKS_CLANG}" -std=c++20 -fsyntax-only -ferror-limit=0 -Xclang -verify
                -Xclang -verify-ignore-unexpected=note "-I${PROJECT_SOURCE_DIR}/include"
                "${CMAKE_CURRENT_SOURCE_DIR}/misuse.cpp")

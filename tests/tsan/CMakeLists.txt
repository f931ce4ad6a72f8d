# The runtime's tests under ThreadSanitizer. Only the folders whose code is shared between threads are compiled again.
# The compiler, the providers and the tests themselves are linked as they are.
if(PBRICKS_SANITIZER OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  return()
endif()

set(sources "")
foreach(folder support devices memory order jit job host schedule mesh auto graph)
  file(GLOB found CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/runtime/${folder}/*.cpp")
  list(APPEND sources ${found})
endforeach()
add_library(pbricks_runtime_tsan OBJECT ${sources} "${PROJECT_SOURCE_DIR}/runtime/api/stream.cpp")
pbricks_configure(pbricks_runtime_tsan)
target_link_libraries(pbricks_runtime_tsan PRIVATE pbricks_runtime)
target_compile_options(pbricks_runtime_tsan PRIVATE -O0 -fsanitize=thread -gline-tables-only)
# Unoptimised, these files spend most of their time on headers. The ordinary build checks that they include them.
target_precompile_headers(pbricks_runtime_tsan PRIVATE <algorithm> <chrono> <condition_variable> <filesystem> <functional>
                          <map> <set> <sstream> <thread> "${PROJECT_SOURCE_DIR}/runtime/job/job.hpp")
# Otherwise clang-tidy would read each of these files twice.
set_target_properties(pbricks_runtime_tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

foreach(test runtime_test scheduler_test)
  # The instrumented objects come first, so that their copies of inline functions are the ones that are kept.
  add_executable(${test}_tsan $<TARGET_OBJECTS:pbricks_runtime_tsan> $<TARGET_OBJECTS:${test}>)
  pbricks_configure(${test}_tsan)
  target_link_libraries(${test}_tsan PRIVATE pbricks_test_main pbricks_internal)
  target_link_options(${test}_tsan PRIVATE -fsanitize=thread)
  set_target_properties(${test}_tsan PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  pbricks_add_run(${test}.tsan ${test}_tsan)
  set_property(TEST ${test}.tsan APPEND PROPERTY ENVIRONMENT PBRICKS_PROVIDER=cpu
               "TSAN_OPTIONS=suppressions=${PROJECT_SOURCE_DIR}/tests/support/tsan.supp")
endforeach()

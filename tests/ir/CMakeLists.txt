pbricks_add_test(ir_test SOURCES analyses_test.cpp interpreter_test.cpp passes_test.cpp stored_test.cpp text_test.cpp
                 LINK pbricks_random_kernels)
target_compile_definitions(ir_test PRIVATE PBRICKS_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# libFuzzer programs, built only when asked for by name. They need instrumented copies of the readers.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  set(readers evaluate format/literal format/parse format/print format/scanner format/stored format/verify)
  list(TRANSFORM readers REPLACE ".+" "${PROJECT_SOURCE_DIR}/ir/\\0.cpp")
  add_library(pbricks_fuzzed_readers STATIC EXCLUDE_FROM_ALL ${readers})
  pbricks_configure(pbricks_fuzzed_readers)
  target_compile_options(pbricks_fuzzed_readers PUBLIC -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_link_options(pbricks_fuzzed_readers PUBLIC -fsanitize=fuzzer,address,undefined)
  foreach(form text stored)
    add_executable(fuzz_${form} EXCLUDE_FROM_ALL fuzz.cpp)
    pbricks_configure(fuzz_${form})
    target_link_libraries(fuzz_${form} PRIVATE pbricks_fuzzed_readers)
  endforeach()
  target_compile_definitions(fuzz_text PRIVATE PBRICKS_FUZZ_TEXT)
endif()

find_package(Catch2 REQUIRED)
include(providers/environment.cmake)
find_path(PBRICKS_PHOTOGRAPHS astronaut.png HINTS "${PBRICKS_TOOLS_DIR}/python3-skimage" /
          PATH_SUFFIXES usr/lib/python3/dist-packages/skimage/data DOC "scikit-image's sample pictures")

# From version 15, libstdc++ adds assertions to unoptimised code, and they would fault before our checks.
add_compile_definitions(_GLIBCXX_NO_ASSERTIONS)

add_library(pbricks_test_main STATIC support/main.cpp)
pbricks_configure(pbricks_test_main)
target_link_libraries(pbricks_test_main PUBLIC Catch2::Catch2)
target_compile_options(pbricks_test_main PRIVATE -O0)

# pbricks_add_run(name command...)
#
# A test that keeps its compiled kernels inside the build folder, and is skipped when it exits with 77.
function(pbricks_add_run name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600
                       ENVIRONMENT "PBRICKS_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/kernel-cache")
endfunction()

# pbricks_add_test(name SOURCES files... LINK libraries... [KERNELS] [LIBCLC] [PER_PROVIDER | PROVIDERS names... | TAGS tags...]
#                  [SLOW_ON names...])
#
# KERNELS builds the files with the plugin. PER_PROVIDER runs the program once for each provider,
# named by PBRICKS_PROVIDER; it exits with 77 where that provider is absent. LIBCLC skips it in a
# build without the GPUs' math functions. SLOW_ON leaves those providers' runs to `scripts/test --all`.
# TAGS runs it once for the cases of each tag.
function(pbricks_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "KERNELS;LIBCLC;PER_PROVIDER" "" "SOURCES;LINK;PROVIDERS;SLOW_ON;TAGS")
  add_executable(${name} ${test_SOURCES})
  pbricks_configure(${name})
  target_link_libraries(${name} PRIVATE pbricks_test_main ${test_LINK})
  # Optimising the assertions costs more than it saves. Kernels keep their assert in every build type.
  target_compile_options(${name} PRIVATE -O0 -UNDEBUG)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  if(test_KERNELS)
    target_link_libraries(${name} PRIVATE pbricks_usage)
    _pbricks_use_plugin(${name} ${test_SOURCES})
  endif()
  if(test_LIBCLC AND NOT PBRICKS_LIBCLC_DIR)
    pbricks_add_skip(${name} "it needs libclc")
    return()
  endif()
  foreach(tag IN LISTS test_TAGS)
    pbricks_add_run(${name}.${tag} ${name} "[${tag}]")
  endforeach()
  if(test_TAGS)
    return()
  elseif(test_PER_PROVIDER)
    set(test_PROVIDERS cpu cuda opencl level-zero vulkan)
  elseif(NOT test_PROVIDERS)
    pbricks_add_run(${name} ${name})
    return()
  endif()
  foreach(provider IN LISTS test_PROVIDERS)
    pbricks_add_run(${name}.${provider} ${name})
    set_property(TEST ${name}.${provider} APPEND PROPERTY ENVIRONMENT PBRICKS_PROVIDER=${provider})
    pbricks_use_provider(${name}.${provider} ${provider})
    if(provider IN_LIST test_SLOW_ON)
      set_property(TEST ${name}.${provider} APPEND PROPERTY LABELS slow)
      set_property(TEST ${name}.${provider} PROPERTY TIMEOUT 3600)
    endif()
  endforeach()
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
if(CMAKE_CROSSCOMPILING)
  # The others start programs by themselves, or need this machine's tools.
  list(FILTER folders INCLUDE REGEX "/(runtime|language|groups)/[^/]*$")
  pbricks_add_run(neon sh -c [["$@" --target cpu --out neon | xargs grep -lE 'f(add|mul).*v[0-9]+[.]4s']] sh
                  ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:pbricks_command> emit $<TARGET_FILE:runtime_test>)
endif()
foreach(folder ${folders})
  get_filename_component(folder "${folder}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()

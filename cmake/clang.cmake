# Finds the one Clang that can load the plugin. Part of both the build and the installed package.

# A plugin works only with the major version of LLVM that it was built for.
set_property(GLOBAL PROPERTY PBRICKS_CLANG_VERSION 22)

function(_pbricks_compiler_matches result)
  get_property(version GLOBAL PROPERTY PBRICKS_CLANG_VERSION)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^${version}\\.")
    set(${result} TRUE PARENT_SCOPE)
  else()
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Sets the cache variable PBRICKS_CLANG, unless the user has, and checks its version.
function(_pbricks_find_clang)
  get_property(version GLOBAL PROPERTY PBRICKS_CLANG_VERSION)
  set(description "The Clang ${version} that builds kernels")
  _pbricks_compiler_matches(matches)
  if(matches)
    set(PBRICKS_CLANG "${CMAKE_CXX_COMPILER}" CACHE FILEPATH "${description}")
    return()
  endif()

  get_property(hint GLOBAL PROPERTY PBRICKS_CLANG_HINT)
  find_program(PBRICKS_CLANG NAMES clang++-${version} clang++ HINTS ${hint} DOC "${description}")
  set(problem "none was found")
  if(PBRICKS_CLANG)
    execute_process(COMMAND "${PBRICKS_CLANG}" -dumpversion OUTPUT_VARIABLE found
                    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(found MATCHES "^${version}\\.")
      return()
    endif()
    set(problem "${PBRICKS_CLANG} is version '${found}'")
  endif()
  # Forgetting it lets the next run find a Clang that was installed meanwhile.
  unset(PBRICKS_CLANG CACHE)
  message(FATAL_ERROR "pbricks builds kernels with Clang ${version}, but ${problem}. "
                      "Install clang-${version}, or name it with -DPBRICKS_CLANG=/path/to/clang++.")
endfunction()

# Whoever chose Clang expects compiled kernels, and with another version would silently get none.
function(_pbricks_check_compiler)
  _pbricks_compiler_matches(matches)
  if(matches OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR PBRICKS_ALLOW_OTHER_CLANG)
    return()
  endif()
  get_property(version GLOBAL PROPERTY PBRICKS_CLANG_VERSION)
  message(FATAL_ERROR
          "The pbricks plugin needs Clang ${version}, but the compiler is Clang ${CMAKE_CXX_COMPILER_VERSION}. "
          "Configure a new build folder with -DCMAKE_CXX_COMPILER=clang++-${version}. To keep this compiler, "
          "set -DPBRICKS_ALLOW_OTHER_CLANG=ON and pass the files that launch kernels to pbricks_add_kernels().")
endfunction()

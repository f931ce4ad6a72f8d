cmake_minimum_required(VERSION 3.22)

include(cmake/clang.cmake)

# Kernels are built by this Clang, so it is the default compiler for everything else too.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR AND NOT CMAKE_TOOLCHAIN_FILE
   AND NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  _pbricks_find_clang()
  set(CMAKE_CXX_COMPILER "${PBRICKS_CLANG}")
  # A machine with only this Clang has no `cc`.
  string(REGEX REPLACE "clang[+][+]([^/]*)$" "clang\\1" clang_for_c "${PBRICKS_CLANG}")
  if(NOT CMAKE_C_COMPILER AND NOT DEFINED ENV{CC} AND EXISTS "${clang_for_c}")
    set(CMAKE_C_COMPILER "${clang_for_c}")
  endif()
endif()

# LLVM's package runs checks in C.
project(pbricks VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "Runs plain C++ lambdas on SIMD cores and GPUs")

option(PBRICKS_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(PBRICKS_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(PBRICKS_BUILD_BENCHMARKS "Build the benchmark" ${PROJECT_IS_TOP_LEVEL})
option(PBRICKS_INSTALL "Generate the install rules" ON)
option(PBRICKS_WERROR "Treat compiler warnings as errors" OFF)
set(PBRICKS_SANITIZER "" CACHE STRING "address or thread, for the runtime and the tests")

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, Debug or RelWithDebInfo" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

include(GNUInstallDirs)
_pbricks_check_compiler()
include(cmake/dependencies.cmake)
include(cmake/kernels.cmake)
include(cmake/targets.cmake)

add_subdirectory(ir)
if(CMAKE_CROSSCOMPILING)
  # The plugin runs inside this machine's Clang.
  set(PBRICKS_HOST_PLUGIN "" CACHE FILEPATH "pbricks-plugin.so from a build for this machine")
  if(NOT EXISTS "${PBRICKS_HOST_PLUGIN}")
    message(FATAL_ERROR "A cross build needs the plugin for this machine. Build its target pbricks_plugin_file, and "
                        "set PBRICKS_HOST_PLUGIN to that build's pbricks-plugin.so.")
  endif()
  add_library(pbricks_plugin MODULE IMPORTED GLOBAL)
  set_property(TARGET pbricks_plugin PROPERTY IMPORTED_LOCATION "${PBRICKS_HOST_PLUGIN}")
else()
  add_subdirectory(frontend)
endif()
include(cmake/usage.cmake)
add_subdirectory(codegen)
add_subdirectory(runtime)
include(cmake/cluster.cmake)
add_subdirectory(tools)

if(PBRICKS_INSTALL)
  include(cmake/install.cmake)
endif()
if(PBRICKS_INSTALL AND PROJECT_IS_TOP_LEVEL)
  include(cmake/packaging.cmake)
endif()
if(PBRICKS_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(PBRICKS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(PBRICKS_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()

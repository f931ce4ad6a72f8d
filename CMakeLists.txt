cmake_minimum_required(VERSION 3.20)

# Kernels are built by this Clang, so it is the default compiler for everything else too.
if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX} AND NOT CMAKE_TOOLCHAIN_FILE)
  find_program(PBRICKS_CLANG clang++-22)
  if(PBRICKS_CLANG)
    set(CMAKE_CXX_COMPILER "${PBRICKS_CLANG}")
  endif()
endif()

project(pbricks VERSION 0.1.0 LANGUAGES C CXX)

option(PBRICKS_BUILD_TESTS "Build the tests" ON)
option(PBRICKS_WERROR "Treat compiler warnings as errors" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(ir)
add_subdirectory(frontend)
add_subdirectory(codegen)
add_subdirectory(runtime)

if(PBRICKS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

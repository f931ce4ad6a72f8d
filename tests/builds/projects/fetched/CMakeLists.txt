cmake_minimum_required(VERSION 3.22)
project(user CXX)
enable_testing()

function(describe_settings result)
  get_directory_property(options COMPILE_OPTIONS)
  get_directory_property(definitions COMPILE_DEFINITIONS)
  set(${result} "${CMAKE_CXX_COMPILER}|${CMAKE_BUILD_TYPE}|${CMAKE_CXX_FLAGS}|${CMAKE_CXX_FLAGS_RELEASE}|\
${CMAKE_CXX_STANDARD}|${CMAKE_EXE_LINKER_FLAGS}|${options}|${definitions}" PARENT_SCOPE)
endfunction()

describe_settings(before)
include(FetchContent)
FetchContent_Declare(pbricks GIT_REPOSITORY "${URL}" GIT_TAG main)
FetchContent_MakeAvailable(pbricks)
describe_settings(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "pbricks changed its parent's settings from ${before} to ${after}")
endif()

add_executable(linked ../../sources/main.cpp ../../sources/kernels.cpp)
target_link_libraries(linked PRIVATE pbricks::pbricks)

cmake_minimum_required(VERSION 3.20)
project(user CXX)

find_package(pbricks 0.1 REQUIRED)

# With the matching Clang, linking is all that it takes.
add_executable(linked ../../sources/main.cpp ../../sources/kernels.cpp)
target_link_libraries(linked PRIVATE pbricks::pbricks)

add_executable(mixed ../../sources/mixed_main.cpp)
pbricks_add_kernels(mixed ../../sources/kernels.cpp)
target_compile_options(mixed PRIVATE -Wall -Werror
                       "$<$<CXX_COMPILER_ID:GNU>:-Wlogical-op;-fconcepts-diagnostics-depth=2;-flto>")

add_executable(loop ../../sources/loop_main.cpp)
pbricks_add_kernels(loop ../../sources/loop.cpp)

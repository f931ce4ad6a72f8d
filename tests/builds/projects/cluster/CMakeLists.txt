cmake_minimum_required(VERSION 3.20)
project(user CXX)

find_package(pbricks 0.1 REQUIRED COMPONENTS cluster)

add_executable(ranks ../../sources/ranks.cpp)
target_link_libraries(ranks PRIVATE pbricks::cluster)
target_compile_options(ranks PRIVATE -Wall -Wextra -Werror)

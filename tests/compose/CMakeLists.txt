pbricks_add_test(compose_test SOURCES pipe_test.cpp auto_test.cpp LINK pbricks KERNELS PER_PROVIDER)
pbricks_add_test(planning_test SOURCES fuse_test.cpp advisor_test.cpp LINK pbricks_internal)

add_executable(compose_exit exit.cpp)
pbricks_configure(compose_exit)
target_link_libraries(compose_exit PRIVATE pbricks)
target_compile_options(compose_exit PRIVATE -O0)
_pbricks_use_plugin(compose_exit exit.cpp)
pbricks_add_run(compose_exit compose_exit)

pbricks_add_run(compose_misuse "${PBRICKS_CLANG}" -std=c++20 -fsyntax-only -Xclang -verify
                -Xclang -verify-ignore-unexpected=note "-I${PROJECT_SOURCE_DIR}/include"
                "${CMAKE_CURRENT_SOURCE_DIR}/misuse.cpp")

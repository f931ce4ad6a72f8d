pbricks_add_layer(pbricks_runtime OBJECT)
target_link_libraries(pbricks_runtime PUBLIC pbricks_codegen TBB::tbb Threads::Threads ${CMAKE_DL_LIBS})

# What a file with kernels is compiled with.
add_library(pbricks_usage INTERFACE)
target_compile_features(pbricks_usage INTERFACE cxx_std_20)
target_include_directories(pbricks_usage INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
target_compile_options(pbricks_usage INTERFACE -ffp-contract=off
  "$<$<CXX_COMPILER_ID:Clang>:-fpass-plugin=$<TARGET_FILE:pbricks_plugin>;-Rpass=^pbricks-none$;-DPBRICKS_PLUGIN>")
add_dependencies(pbricks_usage pbricks_plugin)

add_library(pbricks SHARED)
add_library(pbricks::pbricks ALIAS pbricks)
pbricks_configure(pbricks)
target_link_libraries(pbricks PRIVATE pbricks_runtime INTERFACE pbricks_usage)
target_link_options(pbricks PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:--no-undefined)

# The same code with its internals visible, for tests.
add_library(pbricks_internal STATIC EXCLUDE_FROM_ALL)
target_link_libraries(pbricks_internal PUBLIC pbricks_runtime)

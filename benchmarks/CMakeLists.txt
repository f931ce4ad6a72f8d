find_package(CLI11 REQUIRED)
add_subdirectory(peers)

# The same program with and without the library: what pbricks adds to starting it, and to compiling it.
add_executable(pbricks_probe_plain probes/ten_kernels.cpp)
add_executable(pbricks_probe_kernels)
pbricks_add_kernels(pbricks_probe_kernels probes/ten_kernels.cpp)
foreach(probe pbricks_probe_plain pbricks_probe_kernels)
  pbricks_configure(${probe})
  target_compile_options(${probe} PRIVATE -O0)
endforeach()

add_executable(pbricks_probe_first_launch)
pbricks_add_kernels(pbricks_probe_first_launch probes/first_launch.cpp)
pbricks_configure(pbricks_probe_first_launch)
pbricks_optimize(pbricks_probe_first_launch -O2)

# A file in rows/ adds its rows by being there.
file(GLOB harness CONFIGURE_DEPENDS *.cpp)
list(APPEND harness everyday/harness.cpp)
file(GLOB rows CONFIGURE_DEPENDS rows/*.cpp)
add_executable(pbricks_benchmark ${harness})
pbricks_add_kernels(pbricks_benchmark ${rows} everyday/cases.cpp)
pbricks_configure(pbricks_benchmark)
pbricks_optimize(pbricks_benchmark -O2)
target_link_libraries(pbricks_benchmark PRIVATE CLI11::CLI11 ${CMAKE_DL_LIBS})
add_dependencies(pbricks_benchmark pbricks_benchmark_peers pbricks_probe_plain pbricks_probe_kernels
                 pbricks_probe_first_launch)
set_target_properties(pbricks_benchmark PROPERTIES OUTPUT_NAME pbricks-benchmark)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
get_property(flags GLOBAL PROPERTY PBRICKS_PLUGIN_FLAGS)
list(JOIN flags "\",\"" flags)
set_property(SOURCE rows/costs.cpp APPEND PROPERTY COMPILE_DEFINITIONS "PBRICKS_CLANG=\"${PBRICKS_CLANG}\""
             "PBRICKS_PLUGIN_FLAGS=\"${flags}\"" "PBRICKS_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")

if(PBRICKS_BUILD_TESTS)
  pbricks_add_run(benchmark_results pbricks_benchmark --check)
  pbricks_add_run(benchmark_first_launches pbricks_benchmark --first-launch --provider cpu)
endif()

if(TARGET pbricks::cluster)
  add_executable(pbricks_cluster_benchmark)
  pbricks_add_kernels(pbricks_cluster_benchmark cluster/stencil.cpp)
  pbricks_configure(pbricks_cluster_benchmark)
  pbricks_optimize(pbricks_cluster_benchmark -O2)
  target_link_libraries(pbricks_cluster_benchmark PRIVATE pbricks::cluster)
  set_target_properties(pbricks_cluster_benchmark PROPERTIES OUTPUT_NAME pbricks-cluster-benchmark)
endif()

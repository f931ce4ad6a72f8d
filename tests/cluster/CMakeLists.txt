if(NOT TARGET pbricks::cluster)
  message(STATUS "The cluster's tests are left out: they need MPI")
  return()
endif()

# Open MPI's ranks stay on loopback, may outnumber the cores, and yield while they wait.
set(mpi_environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1
    OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo
    OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_ess_singleton_isolated=1 HYDRA_IFACE=lo)

# pbricks_add_mpi_run(name provider ranks target arguments...): one rank is started without mpirun.
function(pbricks_add_mpi_run name provider ranks target)
  if(ranks GREATER 1)
    set(launcher "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS})
  endif()
  pbricks_add_run(${name} ${launcher} $<TARGET_FILE:${target}> ${ARGN})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT PBRICKS_PROVIDER=${provider} ${mpi_environment})
  set_property(TEST ${name} PROPERTY PROCESSORS ${ranks})
  pbricks_use_provider(${name} ${provider})
endfunction()

add_executable(cluster_test)
pbricks_add_kernels(cluster_test bricks_test.cpp gradients_test.cpp meshes_test.cpp streams_test.cpp)
pbricks_configure(cluster_test)
target_link_libraries(cluster_test PRIVATE pbricks_test_main pbricks::cluster)
target_compile_options(cluster_test PRIVATE -O0)
target_compile_definitions(cluster_test PRIVATE "FIXTURES=\"${CMAKE_CURRENT_SOURCE_DIR}/fixtures\"")
set_target_properties(cluster_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
foreach(ranks 1 2 3 4)
  pbricks_add_mpi_run(cluster_test.${ranks}.cpu cpu ${ranks} cluster_test)
  pbricks_add_mpi_run(cluster_test.${ranks}.cuda cuda ${ranks} cluster_test)
endforeach()
pbricks_add_mpi_run(cluster_test.2.opencl opencl 2 cluster_test [residency])

if(PBRICKS_BUILD_EXAMPLES)
  # The figures are those that the examples print in one process.
  pbricks_add_mpi_run(examples.cluster_heat cpu 3 example_cluster_heat 32 10)
  set_property(TEST examples.cluster_heat PROPERTY PASS_REGULAR_EXPRESSION "3 ranks of cpu: largest error 1.80e-03")
  pbricks_add_mpi_run(examples.cluster_mesh_flux cpu 3 example_cluster_mesh_flux 21)
  set_property(TEST examples.cluster_mesh_flux PROPERTY PASS_REGULAR_EXPRESSION "3 ranks: 0[.]496[0-9]+ of dye")
  if(PBRICKS_PHOTOGRAPHS)
    pbricks_add_mpi_run(examples.cluster_k_center cpu 3 example_cluster_k_center "${PBRICKS_PHOTOGRAPHS}/astronaut.png" 8)
    set_property(TEST examples.cluster_k_center PROPERTY PASS_REGULAR_EXPRESSION "radius 94.3, on 3 ranks of cpu")
  endif()
endif()
if(PBRICKS_BUILD_BENCHMARKS)
  pbricks_add_mpi_run(cluster_benchmark_results cpu 2 pbricks_cluster_benchmark 64)
endif()

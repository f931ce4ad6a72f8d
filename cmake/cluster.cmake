# pbricks_cluster: what a user of <pbricks/cluster.hpp> links to, inside the build tree. The library calls no
# MPI. The headers do, so the installed package makes the target from the MPI that its user finds.
if(PROJECT_IS_TOP_LEVEL)
  set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "Leave out MPI's own C++ bindings")
endif()
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND)
  add_library(pbricks_cluster INTERFACE)
  add_library(pbricks::cluster ALIAS pbricks_cluster)
  target_link_libraries(pbricks_cluster INTERFACE pbricks::pbricks MPI::MPI_CXX)
else()
  message(STATUS "MPI was not found, so this build has no pbricks::cluster")
endif()

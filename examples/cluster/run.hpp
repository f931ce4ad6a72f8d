#pragma once

#include <mpi.h>

#include <cstdio>
#include <exception>

/// Calls `body(rank, ranks)` between MPI_Init and MPI_Finalize, and gives the exit status.
template <class Body>
int RunWithMpi(int& argc, char**& argv, const Body& body) {
  // pbricks has threads of its own, and none of them calls MPI.
  int level = 0, rank = 0, ranks = 0, status = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  try {
    body(rank, ranks);
  } catch (const std::exception& error) {
    // Every rank has the same error.
    if (rank == 0) std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    status = 1;
  }
  MPI_Finalize();
  return status;
}

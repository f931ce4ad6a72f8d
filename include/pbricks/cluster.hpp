// The same kernels across MPI ranks. Link to the CMake target pbricks::cluster.
#pragma once

#include "pbricks/cluster/cluster_brick.hpp"
#include "pbricks/cluster/distributed_map.hpp"
#include "pbricks/cluster/distributed_stream.hpp"
#include "pbricks/cluster/file_error.hpp"
#include "pbricks/cluster/tridiagonal.hpp"
#include "pbricks/pbricks.hpp"

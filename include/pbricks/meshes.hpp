// Kernels over the edges, faces or cells of an unstructured mesh, which read and add to the nodes that they
// name.
#pragma once

#include "pbricks/meshes/map.hpp"
#include "pbricks/meshes/parameters.hpp"
#include "pbricks/meshes/via.hpp"
#include "pbricks/pbricks.hpp"

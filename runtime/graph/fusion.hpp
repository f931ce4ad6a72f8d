#pragma once

#include "runtime/graph/stage.hpp"

namespace pbricks::runtime {

/// Makes one stage of neighbours that are linked and run in the same place, wherever that gives the
/// same results and errors. Fused kernels are cached.
Stages FuseStages(Stages stages);

}  // namespace pbricks::runtime

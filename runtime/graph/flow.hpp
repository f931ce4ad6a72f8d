#pragma once

#include "runtime/graph/stage.hpp"

namespace pbricks::runtime {

/// Runs stages that have their routes as one launch, and waits. Each reads its data as it was before,
/// the error is that of the first stage that faults, and only success changes the reductions' targets.
void RunStages(Stages& stages, Counters& counters);

}  // namespace pbricks::runtime

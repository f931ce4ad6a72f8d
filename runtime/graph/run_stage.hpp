// What Plan and Run do for one stage. A cluster does the same for each rank's part.
#pragma once

#include "runtime/graph/stage.hpp"
#include "runtime/job/outcome.hpp"

namespace pbricks::runtime {

/// An AutoBrick's stage whose place does not depend on measurements becomes a plain one.
void Settle(Stage& stage);

/// Compiles the stage for its box and gives it its route, unless that is an AutoBrick's to choose later.
void RouteStage(Stage& stage, Counters& counters);

/// Runs the stage's box, or a piece of it, and waits.
Outcome RunStage(Stage& stage, const ir::Box& box, Counters& counters);

}  // namespace pbricks::runtime

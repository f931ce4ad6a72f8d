// The path of every launch: Bind, then Plan, then Run or Submit.
#pragma once

#include <memory>

#include "runtime/graph/listener.hpp"
#include "runtime/graph/stage.hpp"
#include "runtime/order/operation.hpp"

namespace pbricks::runtime {

/// Stages with their routes, good for one run. To run a launch again, keep its stages from before Plan.
struct Planned {
  Stages stages;
  Counters counters;
  std::unique_ptr<Recorded> recorded;  ///< Null without a tape.
};

/// Fuses what it can, compiles, and falls back where it must. It touches no data, but for what a tape saves.
Planned Plan(Stages stages);

/// Waits for the launch's turn, and runs it from this thread. Gives its counters, or throws its error.
Counters Run(Planned launch);

/// Starts the launch when its turn comes. Only a launch of native code blocks, or one that borrows captured
/// memory.
std::shared_ptr<Operation> Submit(Planned launch);

}  // namespace pbricks::runtime

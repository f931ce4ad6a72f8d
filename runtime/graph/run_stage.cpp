#include "runtime/graph/run_stage.hpp"

#include "runtime/auto/auto_run.hpp"
#include "runtime/schedule/scheduler.hpp"

namespace pbricks::runtime {

void Settle(Stage& stage) {
  const Selection* fixed = stage.is_auto ? FixedSelection(stage.job, stage.box, *stage.selection) : nullptr;
  if (fixed == nullptr) return;
  stage.selection = fixed;
  stage.is_auto = false;
}

void RouteStage(Stage& stage, Counters& counters) {
  if (!stage.is_auto) stage.route = ChooseRoute(stage.job, stage.box, *stage.selection, counters);
}

Outcome RunStage(Stage& stage, const ir::Box& box, Counters& counters) {
  return stage.is_auto ? RunAuto(stage.job, box, *stage.selection, counters)
                       : RunJob(stage.job, box, stage.route, counters);
}

}  // namespace pbricks::runtime

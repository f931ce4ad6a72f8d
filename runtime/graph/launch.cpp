#include "runtime/graph/launch.hpp"

#include <algorithm>

#include "pbricks/errors.hpp"
#include "runtime/auto/auto_run.hpp"
#include "runtime/graph/captures.hpp"
#include "runtime/graph/flow.hpp"
#include "runtime/graph/fusion.hpp"
#include "runtime/graph/run_stage.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/schedule/job_work.hpp"
#include "runtime/schedule/scheduler.hpp"

namespace pbricks::runtime {
namespace {

/// False for a fused stage whose parts should run in its place.
bool TryRoute(Stage& stage, Counters& counters) {
  if (stage.is_auto) return stage.parts.empty() || IsCompiledAhead(stage.job, *stage.selection);
  Counters own;
  try {
    RouteStage(stage, own);
  } catch (const ProviderError&) {
    if (stage.parts.empty()) throw;
    return false;
  }
  AddCounters(counters, own);
  return true;
}

void RouteInto(Planned& launch, Stages stages) {
  for (Stage& stage : stages) {
    if (TryRoute(stage, launch.counters)) {
      launch.stages.push_back(std::move(stage));
    } else {
      RouteInto(launch, std::move(stage.parts));
    }
  }
}

/// The stage of a launch that needs no Flow, or null.
Stage* OnlyStage(Stages& stages) {
  return stages.size() == 1 && !stages[0].replays ? stages.data() : nullptr;
}

/// The host calls such an operator when the launch ends, and it must see the globals as they are now.
bool JoinsWithGlobals(const Stage& stage) {
  return std::ranges::any_of(stage.job.operands, [](const Operand& operand) {
    return operand.fold != nullptr && !operand.fold->Ir().parameters.empty() &&
           operand.fold->Ir().parameters.back().kind != ir::ParameterKind::kClosure;
  });
}

Uses AllUses(const Stages& stages) {
  Uses uses = UsesOf(stages.front().job);
  for (const Stage& stage : std::span(stages).subspan(1)) {
    for (const Use& use : UsesOf(stage.job)) uses.push_back(use);
    for (const Port& port : stage.ports) {
      if (port.kept) uses.push_back({port.kept.get(), true});
    }
  }
  return uses;
}

/// True if the stage reads captured memory that the caller may change as soon as Launch returns.
bool BorrowsCaptures(const Stage& stage) {
  return std::ranges::any_of(stage.job.operands, [](const Operand& operand) {
    return operand.captured != Captured::kNo && (!operand.storage || operand.storage->IsLent());
  });
}

class StagesWork : public Work {
 public:
  explicit StagesWork(Stages stages) : stages_(std::move(stages)) {}

  void Run(Counters& counters) override { RunStages(stages_, counters); }
  bool IsBrief() const override { return false; }

  void Detach() override {
    for (Stage& stage : stages_) {
      stage.job.Detach();
      for (Stage& part : stage.parts) part.job.Detach();
    }
  }
  std::int64_t OwnBytes() const override {
    std::int64_t bytes = 0;
    for (const Stage& stage : stages_) bytes += stage.job.DetachedBytes();
    return bytes;
  }

 private:
  Stages stages_;
};

}  // namespace

Planned Plan(Stages stages) {
  Planned launch;
  BindAllCaptures(stages, launch.counters);
  if (Listener::current != nullptr) launch.recorded = Listener::current->Hear(stages);
  for (Stage& stage : stages) Settle(stage);
  if (stages.size() == 1) {
    RouteStage(stages[0], launch.counters);
    launch.stages = std::move(stages);
  } else {
    RouteInto(launch, launch.recorded ? std::move(stages) : FuseStages(std::move(stages)));
  }
  return launch;
}

Counters Run(Planned launch) {
  Counters& counters = launch.counters;
  Operation::RunInTurn(AllUses(launch.stages), [&] {
    Stage* only = OnlyStage(launch.stages);
    if (only == nullptr) return RunStages(launch.stages, counters);
    if (!only->is_auto) return Execute(only->job, only->route, counters);
    RunStage(*only, only->box, counters).Conclude(only->job, counters);
  });
  if (launch.recorded) launch.recorded->Started(nullptr);
  return std::move(counters);
}

std::shared_ptr<Operation> Submit(Planned launch) {
  Uses uses = AllUses(launch.stages);
  bool is_jit =
      std::ranges::all_of(launch.stages, [](const Stage& stage) { return stage.route.tier == Tier::kJit; });
  const bool borrows = std::ranges::any_of(launch.stages, BorrowsCaptures) ||
                       std::ranges::any_of(launch.stages, JoinsWithGlobals);
  std::unique_ptr<Work> work;
  if (Stage* only = OnlyStage(launch.stages); only == nullptr) {
    work = std::make_unique<StagesWork>(std::move(launch.stages));
  } else if (only->is_auto) {
    work = MakeAutoWork(std::move(only->job), only->box, *only->selection, is_jit, launch.counters);
  } else {
    work = MakeJobWork(std::move(only->job), std::move(only->route));
  }
  std::shared_ptr<Operation> operation = Operation::Enter(std::move(uses));
  if (is_jit && !borrows) {
    operation->Submit(std::move(work), std::move(launch.counters));
  } else {
    operation->SubmitHere(std::move(work), std::move(launch.counters));
  }
  if (launch.recorded) launch.recorded->Started(operation);
  return operation;
}

}  // namespace pbricks::runtime

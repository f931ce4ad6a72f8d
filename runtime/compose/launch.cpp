#include "runtime/compose/launch.hpp"

#include <algorithm>

#include "pbricks/errors.hpp"
#include "runtime/bind.hpp"
#include "runtime/compose/auto_run.hpp"
#include "runtime/compose/flow.hpp"
#include "runtime/compose/fusion.hpp"
#include "runtime/job_work.hpp"
#include "runtime/scheduler.hpp"
#include "runtime/support/report.hpp"

namespace pbricks::runtime {
namespace {

/// False for a fused stage whose parts should run in its place.
bool TryRoute(Stage& stage, Report& report) {
  if (stage.is_auto) return stage.parts.empty() || IsCompiledAhead(stage.job, *stage.selection);
  Report own;
  try {
    stage.route = ChooseRoute(stage.job, *stage.selection, own);
  } catch (const ProviderError&) {
    if (stage.parts.empty()) throw;
    return false;
  }
  AddReport(report, own);
  return true;
}

Stages Plan(const detail::BrickInfo& brick, const detail::Argument* arguments, Report& report) {
  Stages stages = BindStages(brick, arguments);
  FuseStages(stages);
  for (auto stage = stages.begin(); stage != stages.end();) {
    if (TryRoute(*stage, report)) {
      ++stage;
      continue;
    }
    Stages parts = std::move(stage->parts);
    stage = stages.insert(stages.erase(stage), std::move_iterator(parts.begin()),
                          std::move_iterator(parts.end()));
  }
  return stages;
}

bool IsPlainJob(const Stages& stages) {
  return stages.size() == 1 && !stages[0].is_auto && !stages[0].replays;
}

Uses AllUses(const Stages& stages) {
  Uses uses = UsesOf(stages.front().job);
  for (const Stage& stage : std::span(stages).subspan(1)) {
    for (const Use& use : UsesOf(stage.job)) uses.push_back(use);
  }
  return uses;
}

class StagesWork : public Work {
 public:
  explicit StagesWork(Stages stages) : stages_(std::move(stages)) {}

  void Run(Report& report) override { RunStages(stages_, report); }
  bool IsBrief() const override { return false; }
  void Detach() override {
    for (Stage& stage : stages_) {
      stage.job.Detach();
      for (Stage& part : stage.parts) part.job.Detach();
    }
  }

 private:
  Stages stages_;
};

/// This is the path of the smallest launches, so it builds no stages.
void RunAutoBrick(const detail::BrickInfo& brick, const detail::Argument* arguments, Report& report) {
  Job job = Bind(brick, arguments);
  const Selection& devices = SelectionOf(brick);
  if (const Selection* fixed = FixedSelection(job, devices)) {
    Route route = ChooseRoute(job, *fixed, report);
    return Operation::RunInTurn(UsesOf(job), [&] { Execute(job, route, report); });
  }
  Operation::RunInTurn(UsesOf(job), [&] { RunAuto(job, devices, report).Conclude(job, report); });
}

}  // namespace

void RunComposed(const detail::BrickInfo& brick, const detail::Argument* arguments, Report& report) {
  if (brick.kind == detail::BrickKind::kAuto) return RunAutoBrick(brick, arguments, report);
  Stages stages = Plan(brick, arguments, report);
  Operation::RunInTurn(AllUses(stages), [&] {
    IsPlainJob(stages) ? Execute(stages[0].job, stages[0].route, report) : RunStages(stages, report);
  });
}

std::shared_ptr<Operation> LaunchComposed(const detail::BrickInfo& brick, const detail::Argument* arguments) {
  Report report;
  Stages stages = Plan(brick, arguments, report);
  Uses uses = AllUses(stages);
  bool is_jit =
      std::ranges::all_of(stages, [](const Stage& stage) { return stage.route.tier == Tier::kJit; });
  std::unique_ptr<Work> work;
  if (IsPlainJob(stages)) {
    work = MakeJobWork(std::move(stages[0].job), std::move(stages[0].route));
  } else if (stages.size() == 1 && !stages[0].replays) {
    work = MakeAutoWork(std::move(stages[0].job), *stages[0].selection, is_jit, report);
  } else {
    work = std::make_unique<StagesWork>(std::move(stages));
  }
  std::shared_ptr<Operation> operation = Operation::Enter(std::move(uses));
  if (is_jit) {
    operation->Submit(std::move(work), std::move(report));
  } else {
    operation->SubmitHere(std::move(work), std::move(report));
  }
  return operation;
}

}  // namespace pbricks::runtime

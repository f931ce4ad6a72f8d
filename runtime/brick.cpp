// The library's side of bricks and events.
#include "pbricks/detail/brick.hpp"

#include "runtime/bind.hpp"
#include "runtime/compose/launch.hpp"
#include "runtime/compose/stage.hpp"
#include "runtime/handles.hpp"
#include "runtime/job_work.hpp"
#include "runtime/scheduler.hpp"

namespace pbricks::detail {
namespace {

using runtime::AtBoundary;
using runtime::Operation;
using runtime::SelectionOf;

}  // namespace

void RunBrick(const BrickInfo& brick, const Argument* arguments, Report& report) {
  AtBoundary([&] {
    if (brick.kind >= BrickKind::kAuto) return runtime::RunComposed(brick, arguments, report);
    runtime::Job job = runtime::Bind(brick, arguments);
    runtime::Route route = ChooseRoute(job, SelectionOf(brick), report);
    Operation::RunInTurn(UsesOf(job), [&] { Execute(job, route, report); });
  });
}

Counted* LaunchBrick(const BrickInfo& brick, const Argument* arguments) {
  return AtBoundary([&] {
    if (brick.kind >= BrickKind::kAuto) return new Counted(runtime::LaunchComposed(brick, arguments));
    Report report;
    runtime::Job job = runtime::Bind(brick, arguments);
    runtime::Route route = ChooseRoute(job, SelectionOf(brick), report);
    const bool is_jit = route.tier == runtime::Tier::kJit;
    runtime::Uses uses = UsesOf(job);
    std::unique_ptr<runtime::Work> work = MakeJobWork(std::move(job), std::move(route));
    const std::shared_ptr<Operation> operation = Operation::Enter(std::move(uses));
    if (is_jit) {
      operation->Submit(std::move(work), std::move(report));
    } else {
      operation->SubmitHere(std::move(work), std::move(report));
    }
    return new Counted(operation);
  });
}

void WaitForEvent(Counted* event, std::uint32_t /*version*/, Report& report) {
  AtBoundary([&] { report = event->operation->Wait(); });
}

bool IsEventDone(Counted* event) {
  return AtBoundary([&] { return event->operation->Poll(); });
}

void RefuseEmptyBrick() { throw ArgumentError("the AnyBrick holds no brick"); }

}  // namespace pbricks::detail

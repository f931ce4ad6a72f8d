#include "runtime/auto/auto_run.hpp"

#include <algorithm>

#include "runtime/auto/auto_kernel.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/effort.hpp"
#include "runtime/schedule/job_work.hpp"
#include "runtime/schedule/scheduler.hpp"
#include "runtime/support/counters.hpp"
#include "runtime/support/process.hpp"
#include "runtime/support/trace.hpp"

namespace pbricks::runtime {
namespace {

/// From this many operations on, a floating reduction runs on the devices.
constexpr double kDeviceReduction = 1 << 26;
/// A launch that should take this long looks, between slices, for code that has become ready.
constexpr double kWorthSlicing = 0.005;
constexpr std::int64_t kSlices = 32;

/// One run of a box, chosen and measured.
class Attempt {
 public:
  Attempt(AutoKernel& kernel, const Job& job, const ir::Box& box)
      : kernel_(&kernel),
        box_(box),
        prospect_(kernel.Survey(job, box)),
        advice_(kernel.Advise(job, box, prospect_)) {}

  const ir::Box& GetBox() const { return box_; }
  const Advice& GetAdvice() const { return advice_; }
  Route MakeRoute(const Job& job, Counters& counters) const {
    return ChooseRoute(job, box_, kernel_->SelectionOf(advice_.way), counters);
  }

  Outcome Run(Job& job, Route& route, Counters& counters) const {
    const double before = counters.compile_seconds + counters.transfer_seconds;
    const double begin = Now();
    Outcome outcome = RunJob(job, box_, route, counters);
    double seconds = Now() - begin;
    if (prospect_.arrival[advice_.way == Way::kDevice ? 1 : 0] > 0) {
      const double moving = counters.compile_seconds + counters.transfer_seconds - before;
      seconds =
          std::max(seconds - moving + (advice_.way == Way::kDevice ? prospect_.borrowing : 0), seconds / 64);
    }
    if (!outcome.HasFault()) kernel_->Record(prospect_, advice_.way, seconds);
    return outcome;
  }

  Outcome Run(Job& job, Counters& counters) const {
    Route route = MakeRoute(job, counters);
    return Run(job, route, counters);
  }

 private:
  AutoKernel* kernel_;
  ir::Box box_;
  Prospect prospect_;
  Advice advice_;
};

Outcome RunInSlices(AutoKernel& kernel, Job& job, const ir::Box& whole, Counters& counters) {
  int axis = 2;
  while (axis > 0 && whole.Length(axis) == 1) --axis;
  const std::int64_t step = (whole.Length(axis) - 1) / kSlices + 1;
  Outcome outcome;
  for (ir::Box slice = whole; slice.begin[axis] < whole.end[axis] && !outcome.HasFault();
       slice.begin[axis] = slice.end[axis]) {
    slice.end[axis] =
        kernel.IsCompiling() ? std::min(slice.begin[axis] + step, whole.end[axis]) : whole.end[axis];
    Counters own;
    outcome.Merge(job, Attempt(kernel, job, slice).Run(job, own));
    AddCounters(counters, own);
  }
  return outcome;
}

bool IsWorthSlicing(const AutoKernel& kernel, const Job& job, const Advice& advice) {
  // A slice of a scatter could move all of it.
  const auto scatters = [](const Operand& operand) { return operand.kind == ir::ParameterKind::kScatter; };
  return advice.seconds > kWorthSlicing && kernel.IsCompiling() && !job.settings.progress && !job.script &&
         job.group_item < 0 && (advice.way <= Way::kNative || std::ranges::none_of(job.operands, scatters));
}

Outcome RunAdvised(AutoKernel& kernel, const Attempt& attempt, Job& job, Counters& counters) {
  return IsWorthSlicing(kernel, job, attempt.GetAdvice())
             ? RunInSlices(kernel, job, attempt.GetBox(), counters)
             : attempt.Run(job, counters);
}

class AutoWork : public Work {
 public:
  AutoWork(AutoKernel& kernel, const Attempt& attempt, Job job)
      : kernel_(kernel), attempt_(attempt), job_(std::move(job)) {}

  void Run(Counters& counters) override {
    RunAdvised(kernel_, attempt_, job_, counters).Conclude(job_, counters);
  }
  bool IsBrief() const override { return false; }
  void Detach() override { job_.Detach(); }
  std::int64_t OwnBytes() const override { return job_.DetachedBytes(); }

 private:
  AutoKernel& kernel_;
  Attempt attempt_;
  Job job_;
};

}  // namespace

const Selection* FixedSelection(const Job& job, const ir::Box& box, const Selection& devices) {
  if (devices.GetTier() != Tier::kJit) return &devices;
  if (!job.IsLowered() || InForkedChild() || box.Size() == 0 || job.device_obstacle != nullptr)
    return &Selection::Cpu();
  if (!job.kernel->IsOrderSensitive() || job.settings.math == codegen::MathMode::kFast) return nullptr;
  // The bits depend on the place, so the place may depend on nothing but the shape.
  const bool is_large = EffortOf(job, box).operations >= kDeviceReduction;
  return is_large && !devices.IsJoined() && devices.Absence().empty() ? &devices : &Selection::Cpu();
}

Outcome RunAuto(Job& job, const ir::Box& box, const Selection& devices, Counters& counters) {
  AutoKernel& kernel = AutoKernel::Of(*job.kernel, devices);
  return RunAdvised(kernel, Attempt(kernel, job, box), job, counters);
}

std::unique_ptr<Work> MakeAutoWork(Job job, const ir::Box& box, const Selection& devices, bool& is_jit,
                                   Counters& counters) {
  AutoKernel& kernel = AutoKernel::Of(*job.kernel, devices);
  const Attempt attempt(kernel, job, box);
  const Advice& advice = attempt.GetAdvice();
  Route route = attempt.MakeRoute(job, counters);
  is_jit = route.tier == Tier::kJit;
  const bool is_measured = advice.way <= Way::kNative || (advice.is_trial && is_jit);
  if (is_measured) return std::make_unique<AutoWork>(kernel, attempt, std::move(job));
  return MakeJobWork(std::move(job), std::move(route));
}

bool IsCompiledAhead(const Job& job, const Selection& devices) {
  return AutoKernel::Of(*job.kernel, devices).Prepare(job, job.Whole(), Way::kCpu);
}

}  // namespace pbricks::runtime

#include "runtime/compose/auto_run.hpp"

#include <algorithm>

#include "runtime/compose/auto_kernel.hpp"
#include "runtime/job_work.hpp"
#include "runtime/kernel_cache.hpp"
#include "runtime/scheduler.hpp"
#include "runtime/support/process.hpp"
#include "runtime/support/report.hpp"
#include "runtime/support/trace.hpp"

namespace pbricks::runtime {
namespace {

/// From this many operations on, a floating reduction runs on the devices.
constexpr double kDeviceReduction = 1 << 26;
/// A launch that should take this long looks, between slices, for code that has become ready.
constexpr double kWorthSlicing = 0.005;
constexpr std::int64_t kSlices = 32;

/// One run of a job's box, chosen and measured.
class Attempt {
 public:
  Attempt(AutoKernel& kernel, const Job& job)
      : kernel_(&kernel), prospect_(kernel.Survey(job)), advice_(kernel.Advise(job, prospect_)) {}

  const Advice& GetAdvice() const { return advice_; }
  Route MakeRoute(const Job& job, Report& report) const {
    return ChooseRoute(job, kernel_->SelectionOf(advice_.way), report);
  }

  Outcome Run(Job& job, Route& route, Report& report) const {
    const double before = report.compile_seconds + report.transfer_seconds;
    const double begin = Now();
    Outcome outcome = RunJob(job, route, report);
    double seconds = Now() - begin;
    if (prospect_.arrival[advice_.way == Way::kDevice ? 1 : 0] > 0) {
      const double moving = report.compile_seconds + report.transfer_seconds - before;
      seconds =
          std::max(seconds - moving + (advice_.way == Way::kDevice ? prospect_.borrowing : 0), seconds / 64);
    }
    if (!outcome.HasFault()) kernel_->Record(prospect_, advice_.way, seconds);
    return outcome;
  }

  Outcome Run(Job& job, Report& report) const {
    Route route = MakeRoute(job, report);
    return Run(job, route, report);
  }

 private:
  AutoKernel* kernel_;
  Prospect prospect_;
  Advice advice_;
};

Outcome RunInSlices(AutoKernel& kernel, Job& job, Report& report) {
  const ir::Box whole = job.box;
  int axis = 2;
  while (axis > 0 && whole.Length(axis) == 1) --axis;
  const std::int64_t step = (whole.Length(axis) - 1) / kSlices + 1;
  Outcome outcome;
  for (std::int64_t at = whole.begin[axis]; at < whole.end[axis] && !outcome.HasFault();
       at = job.box.end[axis]) {
    job.box.begin[axis] = at;
    job.box.end[axis] = kernel.IsCompiling() ? std::min(at + step, whole.end[axis]) : whole.end[axis];
    Report own;
    outcome.Merge(job, Attempt(kernel, job).Run(job, own));
    AddReport(report, own);
  }
  job.box = whole;
  return outcome;
}

bool IsWorthSlicing(const AutoKernel& kernel, const Job& job, const Advice& advice) {
  // A slice of a scatter could move all of it.
  const auto scatters = [](const Operand& operand) { return operand.kind == ir::ParameterKind::kScatter; };
  return advice.seconds > kWorthSlicing && kernel.IsCompiling() && !job.options->progress &&
         job.group_item < 0 && (advice.way <= Way::kNative || std::ranges::none_of(job.operands, scatters));
}

Outcome RunAdvised(AutoKernel& kernel, const Attempt& attempt, Job& job, Report& report) {
  return IsWorthSlicing(kernel, job, attempt.GetAdvice()) ? RunInSlices(kernel, job, report)
                                                          : attempt.Run(job, report);
}

class AutoWork : public Work {
 public:
  AutoWork(AutoKernel& kernel, const Attempt& attempt, Job job)
      : kernel_(kernel), attempt_(attempt), job_(std::move(job)) {}

  void Run(Report& report) override { RunAdvised(kernel_, attempt_, job_, report).Conclude(job_, report); }
  bool IsBrief() const override { return false; }
  void Detach() override { job_.Detach(); }

 private:
  AutoKernel& kernel_;
  Attempt attempt_;
  Job job_;
};

}  // namespace

const Selection* FixedSelection(const Job& job, const Selection& devices) {
  if (devices.GetTier() != Tier::kJit) return &devices;
  const bool is_lowered = job.kernel != nullptr && job.kernel->Ir().reach == ir::Reach::kAnywhere;
  if (!is_lowered || InForkedChild() || job.box.Size() == 0) return &Selection::Cpu();
  if (!job.kernel->IsOrderSensitive() || job.options->math == Math::kFast) return nullptr;
  // The bits depend on the place, so the place may depend on nothing but the shape.
  const bool is_large = static_cast<double>(job.box.Size()) * job.kernel->GetUsage().cost >= kDeviceReduction;
  return is_large && !devices.IsJoined() && devices.Absence().empty() ? &devices : &Selection::Cpu();
}

Outcome RunAuto(Job& job, const Selection& devices, Report& report) {
  AutoKernel& kernel = AutoKernel::Of(*job.kernel, devices);
  return RunAdvised(kernel, Attempt(kernel, job), job, report);
}

std::unique_ptr<Work> MakeAutoWork(Job job, const Selection& devices, bool& is_jit, Report& report) {
  AutoKernel& kernel = AutoKernel::Of(*job.kernel, devices);
  const Attempt attempt(kernel, job);
  const Advice& advice = attempt.GetAdvice();
  Route route = attempt.MakeRoute(job, report);
  is_jit = route.tier == Tier::kJit;
  const bool is_measured = advice.way <= Way::kNative || (advice.is_trial && is_jit);
  if (is_measured) return std::make_unique<AutoWork>(kernel, attempt, std::move(job));
  return MakeJobWork(std::move(job), std::move(route));
}

bool IsCompiledAhead(const Job& job, const Selection& devices) {
  return AutoKernel::Of(*job.kernel, devices).Prepare(job, Way::kCpu);
}

}  // namespace pbricks::runtime

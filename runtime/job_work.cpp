#include "runtime/job_work.hpp"

#include <algorithm>

#include "runtime/execute/arguments.hpp"
#include "runtime/execute/reaches.hpp"
#include "runtime/kernel_cache.hpp"
#include "runtime/scheduler.hpp"

namespace pbricks::runtime {
namespace {

/// On the CPU, this many operations take less time than waking another thread.
constexpr double kBriefLaunch = 1 << 16;
/// About what a queued launch takes at least, and what a GPU needs for one operation.
constexpr double kLaunchSeconds = 4e-6;
constexpr double kOperationSeconds = 1e-12;

class JobWork : public Work {
 public:
  JobWork(Job&& job, Route&& route) : job_(std::move(job)), route_(std::move(route)) {}

  void Run(Report& report) override {
    Unreserve();
    Execute(job_, route_, report);
  }

  bool IsBrief() const override {
    if (job_.box.Size() == 0) return true;
    return route_.stops.size() == 1 && route_.stops[0].place->device == nullptr &&
           !job_.kernel->GetUsage().has_loops && Operations() < kBriefLaunch;
  }

  void Detach() override { job_.Detach(); }

  Accelerator* Reserve() override {
    Unreserve();
    if (!NeedsNoHost()) return nullptr;
    Accelerator& device = *route_.stops[0].place->device;
    const codegen::Dispatches dispatches = codegen::PlanDispatches(GetCode().program, job_.domain, job_.box);
    if (dispatches.size() != 1 || !FindReplicas(device)) return nullptr;
    dispatch_ = dispatches[0];
    try {
      tables_ = device.Allocate(GetCode().program.table_bytes);
    } catch (const DriverError&) {
      return nullptr;
    }
    return &device;
  }

  void Commit() override {
    for (const Resident& resident : residents_) {
      resident.storage->MarkWritten(resident.replica.get(), resident.written);
    }
  }

  void Enqueue(Lane& lane) override {
    const codegen::Program& program = GetCode().program;
    if (tables_) lane.Upload(*tables_, 0, GatherTables(job_, program).Data(), program.table_bytes);
    status_ =
        QueueDispatch(job_, GetCode(), dispatch_, {{streams_.data(), streams_.size()}, tables_.get()}, lane);
    // Its true time is never seen, so specialisation goes by an estimate.
    route_.stops[0].choice.Record(kLaunchSeconds + kOperationSeconds * Operations(), job_.box.Size());
  }

  void Collect(const Lane& lane, double seconds, Report& report) override {
    report.provider = route_.Name();
    report.tasks = 1;
    report.kernel_seconds = seconds;
    Outcome outcome;
    if (status_) outcome.AddStatus(job_, lane.StatusAt(*status_), dispatch_);
    outcome.Conclude(job_, report);
  }

 private:
  struct Resident {
    Pin pin;
    Storage* storage;
    std::shared_ptr<Replica> replica;
    ByteRange written;
  };

  const Code& GetCode() const { return *route_.stops[0].choice.code; }
  double Operations() const { return static_cast<double>(job_.box.Size()) * job_.kernel->GetUsage().cost; }

  bool NeedsNoHost() const {
    if (route_.stops.size() != 1 || route_.stops[0].place->device == nullptr || job_.box.Size() == 0)
      return false;
    const auto needs_copy = [](const Operand& operand) { return operand.overlaps && operand.twin < 0; };
    return !route_.stops[0].choice.is_trial && GetCode().program.partials.empty() && !GetCode().has_prints &&
           !job_.options->progress && std::ranges::none_of(job_.operands, needs_copy);
  }

  bool FindReplicas(const Accelerator& device) {
    const Reaches reaches = WholeReaches(job_, true);
    streams_.assign(reaches.size(), {});

    std::size_t bytes = GetCode().program.table_bytes;
    for (std::size_t index = 0; index < reaches.size(); ++index) {
      const Operand& operand = job_.operands[index];
      if (reaches[index].held.Empty()) continue;
      if (!operand.storage || operand.foreign != nullptr) return false;
      Pin pin(operand.storage);
      std::shared_ptr<Replica> replica = operand.storage->Find(&device, reaches[index].needed);
      if (!replica) return false;
      streams_[index] = {replica->block.get(), -operand.origin};
      residents_.push_back(
          {std::move(pin), operand.storage.get(), std::move(replica), reaches[index].written});
      bytes += operand.bytes;
    }
    return job_.options->memory_limit == 0 || bytes <= job_.options->memory_limit;
  }

  void Unreserve() {
    residents_.clear();
    tables_.reset();
  }

  Job job_;
  Route route_;
  codegen::Dispatch dispatch_;
  codegen::SmallVector<Resident, 4> residents_;
  codegen::SmallVector<LaunchArgument, 8> streams_;
  DeviceBlock tables_;
  std::optional<int> status_;
};

}  // namespace

std::unique_ptr<Work> MakeJobWork(Job job, Route route) {
  return std::make_unique<JobWork>(std::move(job), std::move(route));
}

}  // namespace pbricks::runtime

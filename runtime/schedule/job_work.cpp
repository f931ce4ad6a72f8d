#include "runtime/schedule/job_work.hpp"

#include <algorithm>

#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/arguments.hpp"
#include "runtime/job/device_join.hpp"
#include "runtime/job/effort.hpp"
#include "runtime/job/footprints.hpp"
#include "runtime/schedule/scheduler.hpp"
#include "runtime/schedule/script.hpp"

namespace pbricks::runtime {
namespace {

class JobWork : public Work {
 public:
  JobWork(Job&& job, Route&& route) : job_(std::move(job)), route_(std::move(route)) {}

  void Run(Counters& counters) override {
    Unreserve();
    AddCounts(counters, compiling_);
    Execute(job_, route_, counters, Join::kOnDevice);
  }

  bool IsBrief() const override {
    if (route_.box.Size() == 0) return true;
    // A callback may wait for what the caller does next.
    return route_.stops.size() == 1 && route_.stops[0].place->device == nullptr && !job_.settings.progress &&
           !job_.kernel->GetUsage().has_long_loops &&
           WorkSeconds(EffortOf(job_, route_.box), Way::kCpu) < kBriefSeconds;
  }

  void Detach() override { job_.Detach(); }
  std::int64_t OwnBytes() const override { return job_.DetachedBytes(); }

  Accelerator* Reserve() override {
    Unreserve();
    if (!NeedsNoHost()) return nullptr;
    Accelerator& device = *route_.stops[0].place->device;
    const codegen::Program& program = GetCode().program;
    const codegen::Dispatches dispatches = codegen::PlanDispatches(program, job_.domain, route_.box);
    if (dispatches.size() != 1 || !FindReplicas(device)) return nullptr;
    dispatch_ = dispatches[0];
    try {
      join_ = DeviceJoin::For(job_, GetCode(), dispatches, device, compiling_);
      if (join_ == nullptr && !program.partials.empty()) return nullptr;
      tables_ = device.Allocate(program.table_bytes);
      partials_ = device.Allocate(program.partial_bytes * dispatch_.TeamCount());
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

  void Enqueue(StagedQueue& queue) override {
    const codegen::Program& program = GetCode().program;
    if (tables_) queue.Upload(*tables_, 0, GatherTables(job_, program).Data(), program.table_bytes);
    status_ = QueueDispatch(
        job_, GetCode(), dispatch_,
        {{streams_.data(), streams_.size()}, tables_.get(), {partials_.get()}, nullptr, join_}, queue);
    // Its true time is never seen, so specialisation goes by an estimate.
    route_.stops[0].choice.Record(
        kQueuedLaunchSeconds + WorkSeconds(EffortOf(job_, route_.box), Way::kDevice), route_.box.Size());
  }

  void Collect(const StagedQueue& queue, double seconds, Counters& counters) override {
    counters.provider = route_.Name();
    AddCounts(counters, compiling_);
    counters.tasks = 1;
    counters.kernel_seconds = seconds;
    Outcome outcome;
    if (status_) outcome.AddStatus(job_, queue.StatusAt(*status_), dispatch_);
    outcome.Conclude(job_, counters);
  }

 private:
  struct Resident {
    Pin pin;
    Storage* storage;
    std::shared_ptr<Replica> replica;
    ByteRange written;
  };

  const Code& GetCode() const { return *route_.stops[0].choice.code; }

  bool NeedsNoHost() const {
    if (route_.stops.size() != 1 || route_.stops[0].place->device == nullptr || route_.box.Size() == 0)
      return false;
    const auto needs_copy = [](const Operand& operand) { return operand.overlaps && operand.twin < 0; };
    return !route_.stops[0].choice.is_trial && !GetCode().has_prints && !job_.settings.progress &&
           std::ranges::none_of(job_.operands, needs_copy);
  }

  bool FindReplicas(const Accelerator& device) {
    Reaches reaches = WholeReaches(job_, route_.box, true);
    AddTargets(job_, reaches);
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
    return job_.settings.memory_limit == 0 || bytes <= job_.settings.memory_limit;
  }

  void Unreserve() {
    residents_.clear();
    tables_.reset();
    partials_.reset();
  }

  Job job_;
  Route route_;
  codegen::Dispatch dispatch_;
  codegen::SmallVector<Resident, 4> residents_;
  codegen::SmallVector<LaunchArgument, 8> streams_;
  DeviceBlock tables_;
  DeviceBlock partials_;
  const DeviceJoin* join_ = nullptr;
  Counters compiling_;  ///< The join.
  std::optional<int> status_;
};

}  // namespace

std::unique_ptr<Work> MakeJobWork(Job job, Route route) {
  if (const std::shared_ptr<const Script> script = job.script)
    return script->MakeWork(std::move(job), std::move(route));
  return std::make_unique<JobWork>(std::move(job), std::move(route));
}

}  // namespace pbricks::runtime

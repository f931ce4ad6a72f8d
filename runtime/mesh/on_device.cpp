// Stage and collect. The staged kernel writes one slot for each entry of a map. Then, for each increment, a
// kernel with one element for each target adds that target's slots, which it finds through the inverse of the
// map. No element writes what another uses, so these are plain jobs, and the scheduler runs or queues them as
// it does any.
//
// Where the staged kernel is light and does nothing else, the targets compute their slots themselves, and it
// never runs.
#include "runtime/mesh/on_device.hpp"

#include <algorithm>

#include "ir/passes/collect.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/mesh/kernels.hpp"
#include "runtime/schedule/job_work.hpp"
#include "runtime/schedule/scheduler.hpp"

namespace pbricks::runtime {
namespace {

struct Step {
  Job job;
  Route route;
};

/// Lets the scheduler find the slots on the device, so that it neither uploads nor clears them.
void ClaimOnDevice(const std::shared_ptr<Storage>& slots, Accelerator& device, Counters& counters) {
  try {
    const Pin pin(slots);
    slots->MarkWritten(slots->Place(device, slots->All(), {}, true, counters).get(), slots->All());
  } catch (const DriverError&) {
    // The scheduler meets the same trouble, and has ways out of it.
  }
}

/// Its operands end in those of ir::Collect, with no slots.
Job CollectingJob(Job collect, const Job& job, const Mapping& increment) {
  const MeshMap& map = *increment.map;
  Operand data = job.operands[increment.parameter];
  data.kind = ir::ParameterKind::kOutput;
  collect.domain = data.extents = {{map.targets, 1, 1}};
  const Operand slots{
      .kind = ir::ParameterKind::kGather, .info = data.info, .extents = {{map.indices.Size(), 1, 1}}};
  collect.operands.insert(collect.operands.end(), {data, slots, OperandOf(map.GetInverse().starts),
                                                   OperandOf(map.GetInverse().places)});
  return collect;
}

/// The jobs in which the targets compute their own slots, or none.
std::vector<Job> RecomputingJobs(const Job& job, const Mesh& mesh) {
  // A target would change while others still read it. And the entries of a part count from its own first row.
  const auto is_part = [&](const Mapping& mapping) { return mapping.map->sources < job.domain.Size(); };
  if (job.settings.progress || std::ranges::any_of(job.operands, &Operand::overlaps) ||
      std::ranges::any_of(mesh.mappings, is_part))
    return {};
  std::vector<Job> jobs;
  for (std::size_t place = 0; place < mesh.mappings.size(); ++place) {
    if (!mesh.mappings[place].adder) continue;
    Job recomputing = mesh.Staged(job);
    recomputing.kernel = RecomputingKernel(job, mesh, place);
    if (recomputing.kernel == nullptr) return {};
    for (Operand& operand : recomputing.operands) {
      if (operand.kind <= ir::ParameterKind::kOutput) operand.kind = ir::ParameterKind::kGather;
    }
    jobs.push_back(CollectingJob(std::move(recomputing), job, mesh.mappings[place]));
  }
  return jobs;
}

/// Only the first may have other effects than adding. All are compiled before any runs.
std::vector<Step> PlanSteps(const Job& job, const Mesh& mesh, const Route& route, Counters& counters) {
  Accelerator& device = *route.stops.front().place->device;
  std::vector<Step> steps;
  const auto add_step = [&](Job collect) {
    Route own = RouteTo(collect, collect.Whole(), *route.stops.front().place, counters);
    steps.push_back({std::move(collect), std::move(own)});
  };
  for (Job& recomputing : RecomputingJobs(job, mesh)) add_step(std::move(recomputing));
  if (!steps.empty()) return steps;
  steps.push_back({mesh.Staged(job), route});
  for (std::size_t place = 0; place < mesh.mappings.size(); ++place) {
    const Mapping& mapping = mesh.mappings[place];
    const std::int64_t entries = mapping.map->indices.Size();
    if (!job.kernel->GetUsage().parameters[mesh.SlotsOf(place)].stores || entries == 0) continue;
    const Operand& data = job.operands[mapping.parameter];
    const auto slots = mapping.map->LendScratch(entries * data.info->element_size, data.info->alignment,
                                                mapping.adder ? data.storage.get() : nullptr);
    ClaimOnDevice(slots, device, counters);
    GiveMemory(steps.front().job.operands[mesh.SlotsOf(place)], slots);
    if (!mapping.adder) continue;
    Job collect = CollectingJob(CollectJob(job, mapping), job, mapping);
    GiveMemory(collect.operands[ir::Collect::kSlots], slots);
    add_step(std::move(collect));
  }
  return steps;
}

class MeshWork : public Work {
 public:
  MeshWork(Job&& job, Route&& route) : job_(std::move(job)), route_(std::move(route)) {}

  void Run(Counters& counters) override {
    steps_.clear();
    AddCounts(counters, planning_);
    Execute(job_, route_, counters, Join::kOnDevice);
  }

  bool IsBrief() const override { return route_.box.Size() == 0; }
  void Detach() override { job_.Detach(); }
  std::int64_t OwnBytes() const override { return job_.DetachedBytes(); }

  Accelerator* Reserve() override {
    steps_.clear();
    const Mesh& mesh = *Mesh::Of(job_);
    if (route_.box.Size() == 0 || route_.stops.size() != 1 || !mesh.IsWhole(route_.box) ||
        !FitsFirstDevice(job_, mesh, route_))
      return nullptr;
    Accelerator* device = route_.stops.front().place->device;
    for (Step& step : PlanSteps(job_, mesh, route_, planning_)) {
      // There is one status for all, and it is the first kernel's.
      const bool may_fault = !steps_.empty() && step.route.stops.front().choice.code->has_status;
      if (!may_fault &&
          steps_.emplace_back(MakeJobWork(std::move(step.job), std::move(step.route)))->Reserve() == device)
        continue;
      steps_.clear();
      return nullptr;
    }
    return device;
  }

  void Commit() override {
    for (const std::unique_ptr<Work>& step : steps_) step->Commit();
  }

  void Enqueue(StagedQueue& queue) override {
    for (const std::unique_ptr<Work>& step : steps_) step->Enqueue(queue);
  }

  void Collect(const StagedQueue& queue, double seconds, Counters& counters) override {
    steps_.front()->Collect(queue, seconds, counters);
    AddCounts(counters, planning_);
  }

 private:
  Job job_;
  Route route_;
  Counters planning_;
  std::vector<std::unique_ptr<Work>> steps_;
};

}  // namespace

std::int64_t BudgetOn(const Job& job, const Accelerator& device) {
  const std::size_t memory = std::min<std::size_t>(device.Description().memory, INT64_MAX) / 8 * 7;
  return static_cast<std::int64_t>(job.settings.memory_limit > 0 ? std::min(job.settings.memory_limit, memory)
                                                                 : memory);
}

bool FitsFirstDevice(const Job& job, const Mesh& mesh, const Route& route) {
  const Accelerator* device = route.stops.front().place->device;
  if (device == nullptr || route.stops.front().place->name != route.stops.back().place->name) return false;
  std::int64_t total = 0;
  std::int64_t largest = 0;
  const auto count = [&](std::int64_t bytes) {
    total += bytes + kPieceAlignment;
    largest = std::max(largest, bytes);
  };
  const Job staged = mesh.Staged(job);
  for (std::size_t index = 0; index < staged.operands.size(); ++index) {
    const ir::ParameterUsage& usage = job.kernel->GetUsage().parameters[index];
    if (usage.loads || usage.stores || usage.atomics) count(staged.operands[index].bytes);
  }
  for (const Mapping& mapping : mesh.mappings) {
    if (mapping.use == ir::RowUse::kRead) continue;
    const Operand& data = job.operands[mapping.parameter];
    const std::int64_t entries = mapping.map->indices.Size();
    for (const std::int64_t bytes :
         {data.bytes, entries * data.info->element_size, 4 * entries, 4 * mapping.map->targets})
      count(bytes);
  }
  return total <= BudgetOn(job, *device) &&
         std::cmp_less_equal(largest, device->Description().largest_allocation);
}

Outcome RunOnDevice(const Job& job, const Mesh& mesh, const Route& route, Counters& counters, Join join) {
  std::vector<Step> steps = PlanSteps(job, mesh, route, counters);
  Step& first = steps.front();
  Outcome outcome = RunJob(first.job, first.route.box, first.route, counters, join);
  const int tasks = counters.tasks;
  for (Step& step : std::span(steps).subspan(1)) {
    if (!outcome.HasFault()) Execute(step.job, step.route, counters);
  }
  counters.tasks = tasks;
  counters.provider = first.route.Name();
  return outcome;
}

std::unique_ptr<Work> MakeMeshWork(Job job, Route route) {
  return std::make_unique<MeshWork>(std::move(job), std::move(route));
}

}  // namespace pbricks::runtime

#include "runtime/schedule/scheduler.hpp"

#include <algorithm>
#include <cmath>

#include "pbricks/errors.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/order/copies.hpp"
#include "runtime/schedule/script.hpp"
#include "runtime/schedule/share.hpp"
#include "runtime/schedule/staging.hpp"
#include "runtime/support/counters.hpp"
#include "runtime/support/log.hpp"
#include "runtime/support/trace.hpp"
#include "runtime/support/workers.hpp"

namespace pbricks::runtime {
namespace {

/// The split moves, and data with it, only when a place's rate is off by more than this factor.
constexpr double kDrift = 1.2;

std::vector<double> WeightsOf(const Job& job, const Route& route) {
  std::vector<Variants*> places;
  for (const Stop& stop : route.stops) places.push_back(&job.kernel->On(stop.place->device));
  // One provider must add in the same order each time, whatever its devices' speeds.
  const bool is_fixed = job.kernel->IsOrderSensitive() && route.Name().find('+') == std::string::npos;
  const bool measured = !is_fixed && std::ranges::all_of(places, [](const Variants* place) {
    return place->measured_rate > 0;
  });
  double lowest = INFINITY;
  double highest = 0;
  for (const Variants* place : places) {
    const double drift = place->planned_rate / place->measured_rate;
    lowest = std::min(lowest, drift);
    highest = std::max(highest, drift);
  }
  std::vector<double> weights;
  for (Variants* place : places) {
    if (measured && (lowest == 0 || highest > kDrift * lowest))
      place->planned_rate = place->measured_rate.load();
    const bool is_gpu = place->GetDevice() != nullptr && place->GetDevice()->Description().is_gpu;
    weights.push_back(measured ? place->planned_rate.load() : is_gpu ? kGpuShare : 1);
  }
  return weights;
}

using Portions = codegen::SmallVector<Portion, 1>;

/// One portion for each stop. Stops that get nothing leave the route.
void Divide(const Job& job, const ir::Box& whole, Route& route, Portions& portions) {
  portions.clear();
  if (route.stops.size() > 1) {
    const ReachFinder find(job);
    std::vector<Reaches> reaches;
    for (const ir::Box& box : SplitByWeight(job, whole, WeightsOf(job, route))) {
      if (box.Size() > 0) portions.push_back({box, reaches.emplace_back(find(box)), true});
    }
    for (int operand = 0; operand < std::ssize(job.operands) && !portions.empty(); ++operand) {
      if (!Collide(reaches, operand)) continue;
      Log(LogLevel::kInfo, Prefix(job.GetLocation()) +
                               "the launch is not shared, since any part might write the same bytes of " +
                               job.Describe(operand));
      portions.clear();
    }
    route.stops.resize(std::max<std::size_t>(portions.size(), 1));
  }
  if (!portions.empty()) return;
  const bool is_jit = route.tier == Tier::kJit;
  const bool is_part = is_jit && whole.Size() < job.domain.Size();
  portions.emplace_back(whole, is_part ? ReachFinder(job)(whole) : WholeReaches(job, whole, is_jit), is_part);
}

bool ShouldJoin(const Job& job, const Route& route, Join join) {
  if (join == Join::kOnHost || route.stops.size() != 1 || job.settings.progress) return false;
  const Accelerator* device = route.stops[0].place->device;
  const auto is_elsewhere = [&](const Operand& operand) {
    return operand.IsReduction() && operand.storage && operand.storage->BytesOn(device) == 0;
  };
  return device != nullptr && (join == Join::kOnDevice || std::ranges::none_of(job.operands, is_elsewhere));
}

struct Assignment {
  std::unique_ptr<Share> share;
  std::int64_t elements = 0;
};

using Assignments = codegen::SmallVector<Assignment, 1>;

/// Brings the data to each stop. The shares refer to `portions`. Assigns nothing if a stop had to be given
/// up.
void TryAssign(Job& job, const ir::Box& box, Route& route, Join join, Portions& portions,
               Assignments& assignments, Counters& counters) {
  CopyOverlaps(job, route.tier == Tier::kJit, counters);
  Divide(job, box, route, portions);
  for (Portion& portion : portions) {
    const std::size_t index = assignments.size();
    portion.joins = ShouldJoin(job, route, join);
    const Stop stop = route.tier == Tier::kJit ? route.stops[index] : Stop();
    Accelerator* device = stop.place != nullptr ? stop.place->device : nullptr;
    Assignment& assignment = assignments.emplace_back(Assignment{nullptr, portion.box.Size()});
    try {
      assignment.share = device != nullptr ? MakeDeviceShare(job, portion, *device, stop.choice, counters)
                                           : MakeHostShare(job, portion, route, stop.choice, counters);
    } catch (const DriverError& error) {
      device->NoteFailure();
      GiveUp(job, route, index, error.what(), counters);
      return assignments.clear();
    }
  }
}

void RunShared(const Job& job, const Route& route, Assignments& assignments, Progress& progress,
               Outcome& outcome, Counters& counters) {
  std::vector<Outcome> outcomes(assignments.size());
  std::vector<Counters> parts(assignments.size());
  RunTogether(static_cast<int>(assignments.size()), [&](int index) {
    const double begin = Now();
    assignments[index].share->Run(progress, outcomes[index], parts[index]);
    const double rate = static_cast<double>(assignments[index].elements) / std::max(Now() - begin, 1e-9);
    std::atomic<double>& measured = job.kernel->On(route.stops[index].place->device).measured_rate;
    measured = measured > 0 ? std::pow(measured, 0.75) * std::pow(rate, 0.25) : rate;
  });
  for (std::size_t index = 0; index < assignments.size(); ++index) {
    outcome.Merge(job, outcomes[index]);
    AddCounts(counters, parts[index]);
  }
}

}  // namespace

void ReturnForeignResults(const Job& job, Counters& counters) {
  for (const Operand& operand : job.operands) {
    if (operand.foreign == nullptr || !operand.IsWritable()) continue;
    Storage& storage = *operand.storage;
    try {
      storage.Place(*storage.Home(), storage.All(), storage.All(), false, counters);
    } catch (const DriverError& error) {
      storage.Home()->NoteFailure();
      throw DeviceError(storage.Home()->Name() + " failed: " + error.what());
    }
  }
}

void TakeCopy(const Job& job, Operand& operand, Counters& counters) {
  auto copy = std::make_shared<Storage>(operand.bytes, operand.info->alignment);
  // On a device the whole copy would count against the limit.
  if (operand.storage && job.settings.memory_limit == 0) {
    MakeCopy(copy, operand.storage)->Run(counters);
  } else {
    const std::byte* original =
        operand.storage ? operand.storage->Fetch(operand.storage->All(), counters) : operand.host;
    copy->MarkWritten(nullptr, copy->All());
    CopyBytes(copy->Fetch({}, counters), original, operand.bytes);
  }
  operand = {.kind = operand.kind,
             .info = operand.info,
             .extents = operand.extents,
             .storage = std::move(copy),
             .origin = operand.origin,
             .bytes = operand.bytes,
             .mapped = operand.mapped};
}

void CopyOverlaps(Job& job, bool in_place_is_safe, Counters& counters) {
  for (Operand& operand : job.operands) {
    if (operand.overlaps && (operand.twin < 0 || !in_place_is_safe)) TakeCopy(job, operand, counters);
  }
}

Outcome RunJob(Job& job, const ir::Box& box, Route& route, Counters& counters, Join join) {
  if (job.script && box.Size() > 0) return job.script->Run(job, box, route, counters, join);
  Outcome outcome;
  if (box.Size() > 0) {
    const Staging staging(job, box, route);
    Portions portions;
    Assignments assignments;
    while (assignments.empty()) TryAssign(job, box, route, join, portions, assignments, counters);
    // A target that is lost should show before anything is written.
    for (const Operand& operand : job.operands) {
      if (operand.IsReduction() && operand.storage && !assignments.front().share->Joins())
        operand.storage->Fetch(operand.storage->All(), counters);
    }
    for (const Assignment& assignment : assignments) assignment.share->Commit();
    Progress progress(job, box);
    if (assignments.size() == 1) {
      assignments.front().share->Run(progress, outcome, counters);
    } else {
      RunShared(job, route, assignments, progress, outcome, counters);
    }
    if (!outcome.HasFault()) progress.ThrowIfCancelled();
    if (!outcome.HasFault()) staging.Deliver();
    ReturnForeignResults(job, counters);
  }
  counters.provider = route.Name();
  return outcome;
}

void Execute(Job& job, Route& route, Counters& counters, Join join) {
  RunJob(job, route.box, route, counters, join).Conclude(job, counters);
  if (!Logs(LogLevel::kDebug)) return;
  Log(LogLevel::kDebug, Prefix(job.GetLocation()) + "ran " + std::to_string(route.box.Size()) +
                            " elements on " + counters.provider + " in " + std::to_string(counters.tasks) +
                            " tasks, with " + std::to_string(counters.bytes_to_device) + " bytes up and " +
                            std::to_string(counters.bytes_from_device) + " down");
}

Uses UsesOf(const Job& job) {
  Uses uses;
  for (const Operand& operand : job.operands) {
    if (!operand.storage || operand.foreign != nullptr) continue;

    uses.push_back({operand.storage.get(), operand.IsWritable() || operand.IsReduction()});
  }
  return uses;
}

}  // namespace pbricks::runtime

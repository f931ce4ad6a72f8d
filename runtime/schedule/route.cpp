#include "runtime/schedule/route.hpp"

#include <algorithm>

#include "pbricks/errors.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/effort.hpp"
#include "runtime/job/key.hpp"
#include "runtime/support/log.hpp"
#include "runtime/support/process.hpp"

namespace pbricks::runtime {
namespace {

/// Records that `cause` moved the job to `route`.
void FallBack(const Job& job, const Route& route, const std::string& cause, const std::string& remedy,
              Counters& counters) {
  const std::string advice = remedy.empty() ? "" : "; " + remedy;
  if (!job.settings.allow_fallback || (route.tier != Tier::kJit && !job.native)) {
    throw ProviderError(cause + ", and the launch may not fall back to '" + route.Name() + "'" + advice);
  }
  const std::string reason = cause + ", so it ran on '" + route.Name() + "'" + advice;
  WarnOnce(reason);
  counters.fallback_reason += (counters.fallback_reason.empty() ? "" : ". Then: ") + reason;
}

/// Moves a job that the selected tier cannot run, for reasons that the kernel or process gives.
Route ChooseTier(const Job& job, Tier asked, Counters& counters) {
  Route route{asked, asked == Tier::kSeq};
  if (asked == Tier::kSeq) return route;
  if (InForkedChild()) {
    route.tier = Tier::kSeq;
    FallBack(job, route, "the launch is in a forked child, which has no threads or devices", "", counters);
    return route;
  }
  NoteRuntimeStarted();
  if (job.kernel == nullptr) {
    route.tier = Tier::kNative;
    if (asked != Tier::kJit) return route;
    FallBack(job, route, "the kernel was built without the pbricks plugin",
             "build its file with the matching Clang, or list it in pbricks_add_kernels", counters);
    return route;
  }
  const ir::Kernel& kernel = job.kernel->Ir();
  if (kernel.reach == ir::Reach::kSequential) route.tier = Tier::kSeq;
  if (kernel.reach == ir::Reach::kNative) route.tier = Tier::kNative;
  if (route.tier != asked) {
    const ir::Location& where =
        kernel.obstacle_location.file.empty() ? kernel.location : kernel.obstacle_location;
    FallBack(job, route, Prefix(where) + kernel.obstacle, kernel.remedy, counters);
  }
  return route;
}

/// Gives each stop its code, and gives up those that have none.
void Compile(const Job& job, Route& route, Counters& counters) {
  if (route.box.Size() == 0) return;
  for (std::size_t index = 0; index < route.stops.size(); ++index) {
    Stop& stop = route.stops[index];
    if (stop.choice.code != nullptr) continue;
    Accelerator* device = stop.place->device;
    std::string problem = device != nullptr ? device->Trouble() : "";
    try {
      if (problem.empty())
        stop.choice = job.kernel->On(device).Choose(KeyOf(job, route.box, device), counters);
    } catch (const codegen::Unsupported& error) {
      problem = error.what();
    } catch (const DriverError& error) {
      device->NoteFailure();
      problem = error.what();
    }
    if (stop.choice.code == nullptr) return GiveUp(job, route, index, problem, counters);
  }
}

}  // namespace

std::string Route::Name() const {
  if (tier != Tier::kJit) return tier == Tier::kSeq ? "seq" : "native";
  std::string name = stops.front().place->name;
  for (std::size_t index = 1; index < stops.size(); ++index) {
    if (stops[index].place->name != stops[index - 1].place->name) name += '+' + stops[index].place->name;
  }
  return name;
}

Route ChooseRoute(const Job& job, const ir::Box& box, const Selection& selection, Counters& counters) {
  Route route = ChooseTier(job, selection.GetTier(), counters);
  route.box = box;
  if (route.tier != Tier::kJit) return route;
  const std::vector<Place>& places =
      selection.Places().empty() ? Selection::Cpu().Places() : selection.Places();
  const bool spreads = selection.IsJoined() || EffortOf(job, box).operations >= kWorthSpreading;
  for (const Place& place : places) {
    if (spreads || route.stops.empty()) route.stops.push_back({&place});
  }
  if (!selection.Absence().empty())
    FallBack(job, route, "the launch's provider " + selection.Absence(), "", counters);
  if (job.device_obstacle != nullptr && std::ranges::any_of(places, &Place::device)) {
    route.stops = {{&Selection::Cpu().Places().front()}};
    FallBack(job, route, *job.device_obstacle,
             "index a std::vector or std::span, or make the memory Resident", counters);
  }
  Compile(job, route, counters);
  return route;
}

Route RouteTo(const Job& job, const ir::Box& box, const Place& place, Counters& counters) {
  Route route{.stops = {Stop{&place}}, .box = box};
  Compile(job, route, counters);
  return route;
}

void GiveUp(const Job& job, Route& route, std::size_t stop, const std::string& problem, Counters& counters) {
  const Accelerator* device = route.stops[stop].place->device;
  route.stops.erase(route.stops.begin() + static_cast<std::ptrdiff_t>(stop));
  if (route.stops.empty() && device != nullptr) route.stops.push_back({&Selection::Cpu().Places().front()});
  if (route.stops.empty()) route.tier = Tier::kNative;
  FallBack(job, route,
           Prefix(job.GetLocation()) + "the kernel cannot run on " +
               (device != nullptr ? device->Name() : "cpu") + " (" + problem + ")",
           "", counters);
  Compile(job, route, counters);
}

}  // namespace pbricks::runtime

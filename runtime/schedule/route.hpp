// Where a job runs, and the steps down from where it was asked to.
#pragma once

#include <string>

#include "codegen/small_vector.hpp"
#include "runtime/devices/selection.hpp"
#include "runtime/jit/variants.hpp"
#include "runtime/job/job.hpp"

namespace pbricks::runtime {

struct Stop {
  const Place* place = nullptr;
  Choice choice;
};

struct Route {
  Tier tier = Tier::kJit;
  /// Tier::kSeq was asked for, so it looks for races. A fallback does not, since that costs many times the
  /// loop.
  bool is_debugging = false;
  /// Of Tier::kJit: the places that share the job, with their code unless `box` is empty.
  codegen::SmallVector<Stop, 1> stops;
  /// It serves this box, and the pieces that it is cut into.
  ir::Box box;

  /// For Report::provider.
  std::string Name() const;
};

/// Compiles the job for the selected places. What cannot run there falls back, with the reason in the
/// counters, or is a ProviderError if the settings forbid that.
Route ChooseRoute(const Job& job, const ir::Box& box, const Selection& selection, Counters& counters);

/// The same for one place, and a job that has been found fit for Tier::kJit.
Route RouteTo(const Job& job, const ir::Box& box, const Place& place, Counters& counters);

/// Takes a stop off the route because of `problem`. If it was the last, the job falls back further.
void GiveUp(const Job& job, Route& route, std::size_t stop, const std::string& problem, Counters& counters);

}  // namespace pbricks::runtime

// Where a job runs, and the steps down from where it was asked to.
#pragma once

#include <string>

#include "codegen/small_vector.hpp"
#include "runtime/selection.hpp"
#include "runtime/variants.hpp"

namespace pbricks::runtime {

struct Stop {
  const Place* place = nullptr;
  Choice choice;
};

struct Route {
  Tier tier = Tier::kJit;
  /// Of Tier::kJit: the places that share the job, with their code unless the domain is empty.
  codegen::SmallVector<Stop, 1> stops;

  /// For Report::provider.
  std::string Name() const;
};

/// Compiles the job for the selected places. What cannot run there falls back, with the reason in the
/// report, or is a ProviderError if the options forbid that.
Route ChooseRoute(const Job& job, const Selection& selection, Report& report);

/// Takes a stop off the route because of `problem`. If it was the last, the job falls back further.
void GiveUp(const Job& job, Route& route, std::size_t stop, const std::string& problem, Report& report);

}  // namespace pbricks::runtime

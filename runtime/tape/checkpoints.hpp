#pragma once

#include "runtime/tape/step.hpp"

namespace pbricks::runtime::tape {

/// Visits the steps from the last to the first, or from the first to the last, each when the ledger has the
/// versions that `needs` lists for it. Gives the number of steps that were replayed for that.
/// Throws a ProviderError, before any visit, if the ledger's limit is too low.
std::int64_t VisitWithValues(const Steps& steps, const std::vector<VersionIds>& needs, bool is_reverse,
                             Ledger& ledger, const std::function<void(int step)>& visit);

}  // namespace pbricks::runtime::tape

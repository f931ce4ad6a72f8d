#pragma once

#include <optional>

#include "runtime/graph/stage.hpp"

namespace pbricks::runtime::tape {

/// Stages that do the same as these, in the form that a tape records: on the whole domain, and with their
/// captures bound even if native code is to run. Nothing if they have that form already.
std::optional<Stages> MakeTwins(const Stages& stages);

}  // namespace pbricks::runtime::tape

#pragma once

#include "frontend/emission.hpp"
#include "frontend/hidden_parameters.hpp"

namespace pbricks::frontend {

/// Gives an object to every access to the program's own memory that has none, and adds the hidden
/// parameters to the unit. No pass that reasons about aliases may follow.
std::vector<PendingCapture> BindCaptures(Unit& unit, Referents& referents, PointsTo::Classify classify);

/// Lists the captures in the kernel, once its body has been emitted.
void EmitCaptures(Emission& out, const std::vector<PendingCapture>& captures);

}  // namespace pbricks::frontend

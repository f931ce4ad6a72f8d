#pragma once

#include "ir/facts.hpp"

namespace pbricks::ir {

/// Puts the known shapes and host values in as constants, and makes each stack a private array.
void Specialize(Kernel& kernel, const Facts& facts);

/// Drops the checks that Options::check_bounds governs.
void RemoveBoundsChecks(Kernel& kernel);

}  // namespace pbricks::ir

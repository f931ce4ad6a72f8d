#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Puts a check before each store with which every element updates the same captured variable, as in
/// `sum += x[i]`. The check fails unless the domain has a single element.
void GuardSharedUpdates(Kernel& kernel);

}  // namespace pbricks::ir

#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Turns each small nest of branches that only chooses among values into selects, if neighbours along x may
/// choose differently. The kernel must use `position` alone for its place.
void FormSelects(Kernel& kernel);

}  // namespace pbricks::ir

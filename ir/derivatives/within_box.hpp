#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir::derivatives {

/// Adds a last parameter, a constant Box, outside which elements do nothing. A launch of the result on the
/// whole domain, which derivatives need, then equals one of the original on that box.
void KeepWithinBox(Kernel& kernel);

}  // namespace pbricks::ir::derivatives

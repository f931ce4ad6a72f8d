#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Drops the instructions, construct results and loop parameters that nothing needs.
/// Loops stay, since one may never end.
void RemoveDeadCode(Kernel& kernel);

}  // namespace pbricks::ir

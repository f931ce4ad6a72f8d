#pragma once

#include <vector>

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// The instructions that every element runs, unless an index is out of bounds. The list may miss some.
std::vector<const Instruction*> FindCertainInstructions(const Kernel& kernel);

}  // namespace pbricks::ir

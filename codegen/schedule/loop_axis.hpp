#pragma once

#include "ir/facts.hpp"

namespace pbricks::codegen {

/// If each element does all its work in loops along one row of independent results, makes an element of each
/// result. The row becomes the axis x of the domain's shape in `facts`, and the other axes move up. Returns
/// the length of that axis, or 1 if nothing changed. Specialize must have run, and no streams may share
/// memory.
std::int64_t MakeLoopAnAxis(ir::Kernel& kernel, ir::Facts& facts);

}  // namespace pbricks::codegen

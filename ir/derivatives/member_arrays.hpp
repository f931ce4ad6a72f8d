#pragma once

#include "ir/derivatives/derivative.hpp"

namespace pbricks::ir::derivatives {

/// If FindContents refuses the kernel only because an index into a local struct's array might reach the
/// members after it, adds checks that it does not. They have new sites.
void BoundMemberIndices(Kernel& kernel, const std::vector<Role>& roles);

}  // namespace pbricks::ir::derivatives

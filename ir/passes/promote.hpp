#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Replaces the objects from `first` on with registers, and removes them. They must be private, and
/// only loaded and stored, at constant offsets. Accesses may overlap and differ in type.
void PromoteToRegisters(Kernel& kernel, int first);

/// Simplifies the kernel, and promotes those private objects if all their offsets then turn out to be
/// constant.
void SimplifyAndPromote(Kernel& kernel, int first);

}  // namespace pbricks::ir

#pragma once

#include <vector>

#include "ir/kernel.hpp"

namespace pbricks::codegen {

/// The code that runs from the kernel's start, and from each barrier, until the next barrier or the
/// end. Each is one block that is left through a `nextphase`, which numbers the continuation that
/// follows; their count stands for the end.
///
/// They keep the names of the kernel's registers and labels, so each must be cloned before use.
/// A register that one uses but does not define holds a value from before its barrier.
std::vector<ir::Region> FindContinuations(ir::Kernel& kernel);

}  // namespace pbricks::codegen

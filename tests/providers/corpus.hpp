// Kernels to give to the compilers of devices that this machine may lack.
#pragma once

#include <vector>

#include "ir/kernel.hpp"

namespace pbricks::test {

/// The kernels that can be offloaded, from the programs beside this one.
std::vector<ir::Kernel> KernelsOfTests();

/// A few of `kernels`, which between them hold every kind of instruction that any does.
std::vector<ir::Kernel> CoveringKernels(const std::vector<ir::Kernel>& kernels);

/// Writes to parameter 0 the sum of `count` further streams of i32, the first counted once, the second twice,
/// ...
ir::Kernel SumOfStreams(int count);

}  // namespace pbricks::test

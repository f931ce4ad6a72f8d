#pragma once

#include "runtime/providers/device.hpp"

namespace pbricks::runtime {

/// NVIDIA GPUs, through the driver API of CUDA 11 or later.
Discovery DiscoverCuda();

/// The newest architecture and PTX version that the device, the driver and LLVM all know.
/// `capability` is 10 * major + minor, and `driver` is 1000 * major + 10 * minor.
codegen::Target ChoosePtxTarget(int capability, int driver);

}  // namespace pbricks::runtime

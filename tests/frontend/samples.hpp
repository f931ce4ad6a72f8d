#pragma once

#include <map>
#include <string>

#include "ir/kernel.hpp"

namespace pbricks::test {

using Samples = std::map<std::string, ir::Kernel>;

/// What the plugin makes of samples.cpp at -O0 -g, and at -O3.
const Samples& DebugSamples();
const Samples& OptimizedSamples();

}  // namespace pbricks::test

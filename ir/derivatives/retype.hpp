#pragma once

#include "ir/derivatives/contents.hpp"

namespace pbricks::ir::derivatives {

/// Makes active numbers travel as floats from each load to each store. Integers that held their bits
/// remain only where they are compared.
void Retype(Kernel& kernel, const Contents& contents);

}  // namespace pbricks::ir::derivatives

#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Drops the source's promises that narrow arithmetic does not overflow. FoldByRanges restores those
/// that it can prove. Only a loop's step keeps its promise: a sum of two ints cannot wrap into range.
void ForgetOverflowPromises(Kernel& kernel);

}  // namespace pbricks::ir

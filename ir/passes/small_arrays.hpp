#pragma once

#include "ir/facts.hpp"

namespace pbricks::ir {

/// Moves private arrays of up to `most_bytes` into registers, if unrolling the loops over them leaves few
/// indices unknown.
void PromoteSmallArrays(Kernel& kernel, const Facts& facts, const Box& box, std::int64_t most_bytes);

}  // namespace pbricks::ir

// The running value of a reduction of 128-bit integers: two words in a private object, the low one first.
#pragma once

#include "ir/builder.hpp"

namespace pbricks::codegen {

inline constexpr std::int64_t kWideBytes = 16;

/// Stores the value that `combiner` leaves any other unchanged with.
void StartWide(ir::Builder& builder, ir::Combiner combiner, int object);

/// Emits a `widereduce`.
void AccumulateWide(ir::Builder& builder, const ir::Instruction& reduce, int object);

}  // namespace pbricks::codegen

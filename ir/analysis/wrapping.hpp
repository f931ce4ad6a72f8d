// An index that overflows wraps around, as it does on the host, and that is the index which a check sees.
// So the access must use it too, though arithmetic without overflow would be easier to reason about.
#pragma once

#include <unordered_map>

#include "ir/analysis/affine.hpp"

namespace pbricks::ir {

/// An offset as the sum of `plain` and of ints that are computed with wrap-around, each times a factor.
struct SplitOffset {
  struct Wrapped {
    Affine sum;
    std::int64_t factor;
  };
  Affine plain;
  std::vector<Wrapped> wrapped;
};

/// Takes the terms with a small range, such as a position, out of indices that might wrap. That is
/// exact where the range of the whole index leaves the rest only one value modulo 2^32.
/// Gives the accesses for which it found any, by address.
std::unordered_map<const Instruction*, SplitOffset> SplitWrappingOffsets(const Kernel& kernel,
                                                                         const Facts& facts, const Box& box,
                                                                         AffineForms& forms);

/// Computes the offset as an i64, adding the constant last.
Reg Materialize(Builder& builder, const SplitOffset& offset);

}  // namespace pbricks::ir

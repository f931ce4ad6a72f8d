#pragma once

#include <array>

#include "ir/builder.hpp"

namespace pbricks::ir {

/// A test, for a whole box of elements, that none of them would fail the checks that were dropped.
struct Guard {
  using Corner = std::array<Reg, 3>;

  /// Emits the test for the positions from `from` to `to`, both included, and gives its bool.
  Reg Emit(Builder& builder, const Corner& from, const Corner& to) const;

  int dropped = 0;
  Region code;
  Corner first{}, last{};  ///< The code uses these without defining them.
  Reg passes = kNoReg;
};

/// Drops the checks that every element makes on an index that follows from its position, from loop counters
/// and from the launch's shapes and captures. The kernel may then run only where the guard passes.
/// It must use `position` alone for its place.
Guard GuardChecks(Kernel& kernel);

}  // namespace pbricks::ir

#pragma once

#include <optional>

#include "ir/builder.hpp"
#include "ir/definitions.hpp"

namespace pbricks::ir {

/// A loop's parameter that moves by a constant in every trip until it passes a limit, however that is spelt.
struct Counter {
  enum class Test : std::uint8_t { kSigned, kUnsigned, kUnequal };

  std::size_t parameter = 0;
  Reg reg = kNoReg;
  Reg first = kNoReg;
  std::int64_t step = 0;
  /// A trip gets past the exit while the counter has not gone beyond `limit + slack`. The limit may be
  /// wider than the counter.
  Reg limit = kNoReg;
  std::int64_t slack = 0;
  std::int64_t lead = 0;  ///< What the test adds to the counter: 0, or the step.
  /// kUnsigned counts that way only if no value is negative, and kUnequal only if it starts before its limit.
  Test test = Test::kSigned;
  std::size_t exit = 0;  ///< The place in the loop's region of the `if` that tests it.
  /// The limit is a constant or is defined before the loop, and faults aside the loop has no other way out,
  /// and no way back but its last instruction.
  bool is_regular = false;
};

std::optional<Counter> FindCounter(const Instruction& loop, const Kernel& kernel,
                                   const Definitions& definitions);

/// How many trips of a regular loop get past its exit, if constants decide that.
std::optional<std::int64_t> ConstantTrips(const Counter& counter, const Definitions& definitions);

/// Emits, as an i64, how many trips of a regular loop are sure to get past its exit, from the counter's value
/// `from` on. If that is above 0 and the counter rises, there are no more.
Reg EmitTripsLeft(Builder& builder, const Counter& counter, Reg from, const Definitions& definitions);

/// True if control can go from inside the instruction to a construct around it.
bool CanLeave(const Instruction& instruction);

}  // namespace pbricks::ir

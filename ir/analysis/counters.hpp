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

/// With `may_skip_limit` a kUnequal counter can have any step. It is then for the caller to show that it
/// meets its limit.
std::optional<Counter> FindCounter(const Instruction& loop, const Kernel& kernel,
                                   const Definitions& definitions, bool may_skip_limit = false);

/// A parameter to which each trip adds `step`, or `constant` if that is kNoReg.
struct Induction {
  std::size_t parameter = 0;
  Reg step = kNoReg;
  std::int64_t constant = 0;
};

/// The outcome of the condition that stays in the loop, if the instruction does nothing else than to leave
/// it.
std::optional<bool> StayingOutcome(const Instruction& branch, Label loop);

/// True if the loop's last instruction starts its next trip.
bool EndsWithContinue(const Instruction& loop);

/// True if it does, and no other instruction does.
bool HasOneWayBack(const Instruction& loop);

/// The loop's last instruction must be its only way back.
std::vector<Induction> FindInductions(const Instruction& loop, const Definitions& definitions);

/// Emits a trip of a regular loop that is known to get past its exit, and gives the next parameters.
Regs EmitTrip(Builder& builder, const Instruction& loop, const Counter& counter, const Regs& parameters);

/// How many trips of a regular loop get past its exit, if constants decide that.
std::optional<std::int64_t> ConstantTrips(const Counter& counter, const Definitions& definitions);

/// Emits, as an i64, how many trips of a regular loop are sure to get past its exit, from the counter's value
/// `from` on. If that is above 0 and the counter rises, there are no more.
Reg EmitTripsLeft(Builder& builder, const Counter& counter, Reg from, const Definitions& definitions);

/// A loop of this many trips runs much as if it went on for ever.
inline constexpr std::int64_t kLongRow = 64;

/// True if control can go from inside the instruction to a construct around it.
bool CanLeave(const Instruction& instruction);

}  // namespace pbricks::ir

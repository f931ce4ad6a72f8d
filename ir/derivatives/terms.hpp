// The atomic additions of a reversed kernel, while they are being replaced.
#pragma once

#include <map>
#include <unordered_map>

#include "ir/analysis/affine.hpp"
#include "ir/derivatives/draft.hpp"

namespace pbricks::ir::derivatives {

/// An access to the derivative of a stream.
struct Term {
  Instruction access;
  Type type = Type::kF32;
  std::vector<Label> loops;  ///< Those around it, outermost first.
  Affine offset;
  /// The registers of the offset, and the first values of its counters, as they are at the access.
  std::map<Reg, Interval> bounds;

  Reg Name() const { return access.Result(); }
};

/// The derivative of a stream that the original reads.
struct Target {
  int object = 0;
  int parameter = 0;                           ///< The original's.
  ParameterKind kind = ParameterKind::kInput;  ///< Likewise.
  /// Those that are still to be replaced.
  std::vector<Term> terms;
  /// Code for a later pass over the target's elements, which adds to their own slots atomically.
  Region collector;

  bool HasDomainShape() const { return kind == ParameterKind::kInput || kind == ParameterKind::kOutput; }
};

/// The reversed kernel stays as it is until every term has a plan, so all code shares its registers.
class Sums {
 public:
  Sums(Draft reversed, const Question& question, Derivative& derivative);

  /// The code that computes some terms, without any other effect.
  Region Slice(std::span<const Term> terms);
  /// True if the code could run for another element: it has no memory or group of its own.
  bool IsMovable(const Region& code, int target) const;
  /// A copy of `code`, with `renamed` as for Clone, in which `expand` has replaced instructions.
  Region Transplant(std::span<const Instruction> code, Regs renamed, const Expander& expand);

  /// Adds a stream with a slot of zeros for each element, which later passes read. Gives its object.
  int AddStaging(const Numbers& numbers, std::int64_t element_size);

  /// True if all elements compute the register alike, and can do so anywhere.
  bool IsUniform(Reg reg) const;
  Reg RepeatUniform(Builder& builder, Reg reg) const;

  Draft main;
  const Question& question;
  Derivative& derivative;
  const Ranges ranges;

  /// Changes to `main`: what replaces a term, by name, and what goes in front of a loop and of each trip.
  std::map<Reg, std::function<void(Builder&)>> replacements;
  std::multimap<Label, std::function<void(Builder& before, Builder& trip)>> prologues;
  Region epilogue;
  std::map<int, Numbers> stagings;

  /// The instruction behind each register that is not a construct's.
  std::unordered_map<Reg, Instruction> definitions;
};

/// Each of these plans the terms that it can, and takes them from their targets.
void SumStencils(Sums& sums, std::vector<Target>& targets);
void SumAlongAxes(Sums& sums, Target& target);

/// True if no two elements touch one slot of the target. It needs the shapes.
bool IsOneToOne(const Sums& sums, const Target& target);

/// Replaces all terms that are left, in `main` itself, which must have had its other changes.
void SumExactly(Sums& sums, std::vector<Target>& targets);

}  // namespace pbricks::ir::derivatives

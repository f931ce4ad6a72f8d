// The atomic additions of a reversed kernel, while they are being replaced.
#pragma once

#include <map>
#include <unordered_map>

#include "ir/analysis/affine.hpp"
#include "ir/analysis/slots.hpp"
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
  Box box;  ///< Holds the elements that get to it.

  Reg Name() const { return access.Result(); }
};

/// How a long sum is cut: into parts, each of which is dealt out to some lanes.
struct Split {
  std::int64_t parts = 1;
  std::int64_t lanes = 1;

  bool operator==(const Split&) const = default;
};

/// A later pass that makes partial sums.
struct PartialSums {
  Split split;
  Extents domain;
  int object = 0;  ///< Takes them.
  /// Each element stores a sum for every slot. Otherwise it adds to its own element of `object` atomically.
  bool has_all_slots = false;
  Region code;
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
  std::vector<PartialSums> partials;
  /// The domain of that pass, if the shapes are known, and whether that is another than the stream's shape.
  Extents slots;
  bool is_folded = false;

  bool HasDomainShape() const { return kind == ParameterKind::kInput || kind == ParameterKind::kOutput; }
};

/// The reversed kernel stays as it is until every term has a plan, so all code shares its registers.
class Sums {
 public:
  Sums(Draft reversed, const Question& question, Derivative& derivative);

  /// The code that computes some terms, without any other effect.
  Region Slice(std::span<const Term> terms);
  /// The same for terms of one target, if other elements can compute them for less than it costs to stage
  /// them. The offset of each is replaced by its entry in `members`, which goes by their names.
  std::optional<Region> CheapSlice(std::span<const Term> terms, const std::map<Reg, std::int64_t>& members,
                                   int target);
  /// Takes them out of `main`.
  void Drop(std::span<const Term> terms);
  /// True if the code could run for another element: it has no group or memory of its own, but perhaps for
  /// private memory.
  bool IsMovable(const Region& code, int target, bool allows_private = false) const;
  /// A copy of such code that runs as the element at that position, whatever the domain. It needs the shapes.
  Region AsElement(const Shift& at, const Region& code, const Regs& renamed,
                   const std::function<void(Builder&, Reg offset, Reg term)>& add);
  /// For `main`, or a kernel with its declarations.
  SlotFinder SlotsOf(const Kernel& kernel) const;
  Reg FlatIndex(Builder& builder, const Shift& at) const;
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

/// True if the instruction does no harm when it runs for an element that does not exist.
bool IsHarmless(const Draft& draft, const Instruction& one, const Definitions& definitions,
                SlotFinder& slots);

/// Each of these plans the terms that it can, and takes them from their targets.
void SumStencils(Sums& sums, std::vector<Target>& targets);
void SumAlongAxes(Sums& sums, Target& target);
void SumInTable(Sums& sums, Target& target);

/// The shapes for which SumInTable would take the target's terms.
Table TableOf(const Sums& sums, const Target& target);

/// Replaces all terms that are left, in `main` itself, which must have had its other changes.
void SumExactly(Sums& sums, std::vector<Target>& targets);

}  // namespace pbricks::ir::derivatives

// Privatisation. If a stream is small, each worker of a further pass keeps a copy of its derivative in
// private memory. It runs its share of the elements one after another, as far as their terms need, and adds
// those to the copy. The copies are partial sums. So any index will do, and any loop around it.
#include <algorithm>
#include <cmath>

#include "ir/derivatives/partial_sums.hpp"
#include "ir/derivatives/rules.hpp"
#include "ir/splice.hpp"

namespace pbricks::ir::derivatives {
namespace {

/// Half of what the largest GPUs run at once.
constexpr double kMostCopies = 1 << 17;
constexpr double kMostBytesOfCopies = 32 << 20;
constexpr std::int64_t kMostBytesOfCopy = 4096;
/// With more numbers for each term of an element, the copies would be so few that a GPU stood idle, and a
/// worker's share so long that it might not fit a memory limit.
constexpr double kMostNumbersPerTerm = 64;

/// How many terms an element has for each active number of one slot.
double TermsPerMember(const Sums& sums, const Target& target) {
  double terms = 0;
  for (const Term& term : target.terms) terms += term.loops.empty() ? 1 : kTypicalTrips;
  return terms / static_cast<double>(sums.question.roles[target.parameter].active.size());
}

/// A copy must get some terms for each of its numbers, which it has to clear and to write out.
std::int64_t CountCopies(const Sums& sums, const Target& target, std::int64_t bytes) {
  const auto elements = static_cast<double>(sums.question.shapes.at(kDomain).Size());
  const double grain = static_cast<double>(sums.question.shortest_part) / 32;
  const double terms = elements * TermsPerMember(sums, target) / static_cast<double>(target.slots.Size());
  return std::llround(std::min(
      {kMostCopies, kMostBytesOfCopies / static_cast<double>(bytes), elements / (2 * grain), terms / grain}));
}

}  // namespace

Table TableOf(const Sums& sums, const Target& target) {
  const std::int64_t fitting = kMostBytesOfCopy / sums.main.kernel.parameters[target.parameter].element_size;
  const std::int64_t busy = std::llround(kMostNumbersPerTerm * TermsPerMember(sums, target));
  const std::int64_t shortest = sums.question.shortest_part;
  return {target.parameter, std::min(fitting, busy), shortest * shortest};
}

void SumInTable(Sums& sums, Target& target) {
  const Question& question = sums.question;
  if (target.terms.empty() || target.HasDomainShape() || !question.may_fold) return;
  const Extents& domain = question.shapes.at(kDomain);
  const std::int64_t size = sums.main.ParameterOf(target.object).element_size;
  const std::int64_t slots = target.slots.Size();
  if (!TableOf(sums, target).Suits(target.slots, domain)) return;
  const Region slice = sums.Slice(target.terms);
  if (!sums.IsMovable(slice, target.object, true)) return;

  Kernel& kernel = sums.main.kernel;
  const Split split = SplitOf(domain.lengths, CountCopies(sums, target, slots * size), true);
  PartialSums& copies = target.partials.emplace_back(PartialSums{
      .split = split,
      .domain = {{split.lanes, split.parts, 1}, 2},
      .object =
          AddPartialMemory(sums, target, ParameterKind::kScatter, {{split.lanes, slots, split.parts}, 3}),
      .has_all_slots = true});
  const int table =
      kernel.AddObject({.size = slots * size, .alignment = kernel.objects[target.object].alignment});
  const bool is_in_registers =
      std::ranges::all_of(target.terms, [](const Term& term) { return term.offset.terms.empty(); }) &&
      slots <= 2 * std::ssize(target.terms);
  Builder builder(kernel, copies.code);
  const auto for_numbers = [&](const std::function<void(Reg slot, Reg offset, Number)>& visit) {
    const auto visit_slot = [&](Reg slot) {
      for (const Number& number : question.roles[target.parameter].active)
        visit(slot, builder.With(Op::kAdd, builder.With(Op::kMul, slot, size), number.offset), number);
    };
    for (std::int64_t slot = 0; is_in_registers && slot < slots; ++slot) visit_slot(builder.I64(slot));
    if (is_in_registers) return;
    const Reg begin = builder.I64(0);
    const Reg end = builder.I64(slots);
    builder.For(begin, end, builder.I64(1), visit_slot);
  };

  for_numbers([&](Reg, Reg offset, Number number) {
    builder.Store(table, offset, Real(builder, number.type, -0.0));
  });
  const Reg lane = builder.Emit(Op::kPosition, Type::kI64);
  const Reg part = builder.Emit(Op::kPosition, Type::kI64, {}, 1);
  VisitShare(builder, {split, part, lane}, domain.lengths, [&](const Shift& at) {
    Enclose(builder, sums.AsElement(at, slice, {}, [&](Builder& inner, Reg offset, Reg term) {
      AddInPlace(inner, table, offset, term);
    }));
  });
  for_numbers([&](Reg slot, Reg offset, Number number) {
    const Reg row = builder.Add(builder.With(Op::kMul, part, slots), slot);
    const Reg index = builder.Add(builder.With(Op::kMul, row, split.lanes), lane);
    const Reg there = builder.With(Op::kAdd, builder.With(Op::kMul, index, size), number.offset);
    builder.Store(copies.object, there, builder.Load(number.type, table, offset));
  });
  sums.Drop(target.terms);
  target.terms.clear();
}

}  // namespace pbricks::ir::derivatives

#include "ir/passes/offsets.hpp"

#include <utility>

#include "ir/analysis/affine.hpp"
#include "ir/analysis/loops.hpp"
#include "ir/analysis/wrapping.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir {
namespace {

Bits LowestBit(Bits bits) { return bits & -bits; }

}  // namespace

void NormalizeOffsets(Kernel& kernel, const Facts& facts, const Box& box, const Triple& granule,
                      std::int64_t stream_alignment) {
  const Ranges ranges = FindRanges(kernel, facts, box);
  AffineForms forms(kernel, &ranges);
  const auto counters = FindCounterMultiples(kernel, forms.GetDefinitions());
  const auto multiple = [&](Reg reg) -> Bits {
    const Definition definition = forms.GetDefinitions()[reg];
    if (definition.op == Op::kPosition) return granule[definition.a];
    const auto counter = counters.find(reg);
    return counter == counters.end() ? 1 : counter->second;
  };
  // The power of two that divides a sum shows in the lowest bit of this.
  const auto low_bits = [&](const Affine& sum) {
    Bits bits = sum.constant;
    for (const Affine::Term& term : sum.terms) bits |= term.factor * multiple(term.reg);
    return bits;
  };
  std::vector<SplitOffset> offsets;
  const auto split = SplitWrappingOffsets(kernel, facts, box, forms);
  Walk(std::as_const(kernel.body), [&](const Instruction& access) {
    if (!IsAccess(access)) return;
    const auto found = split.find(&access);
    offsets.push_back(found != split.end() ? found->second : SplitOffset{forms.Of(access.operands[0])});
  });
  auto next = offsets.begin();
  Expand(kernel, [&](Builder& builder, const Instruction& instruction, Reg&) {
    if (!IsAccess(instruction)) return false;
    const SplitOffset& offset = *next++;
    Instruction access = instruction;
    access.operands[0] = Materialize(builder, offset);
    if (Info(access.op).b == Immediate::kAlignment && kernel.objects[access.a].kind == ObjectKind::kStream) {
      Bits bits = stream_alignment | low_bits(offset.plain);
      for (const SplitOffset::Wrapped& part : offset.wrapped)
        bits |= LowestBit(low_bits(part.sum)) * part.factor;
      access.b = std::max(access.b, static_cast<std::int64_t>(LowestBit(bits)));
    }
    builder.Append(std::move(access));
    return true;
  });
  Simplify(kernel);
}

}  // namespace pbricks::ir

#include "ir/offsets.hpp"

#include "ir/affine.hpp"
#include "ir/loops.hpp"
#include "ir/simplify.hpp"

namespace pbricks::ir {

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
  Expand(kernel, [&](Builder& builder, const Instruction& instruction, Reg&) {
    if (!IsAccess(instruction)) return false;
    const Affine& offset = forms.Of(instruction.operands[0]);
    Instruction access = instruction;
    access.operands[0] = Materialize(builder, offset);
    if (Info(access.op).b == Immediate::kAlignment && kernel.objects[access.a].kind == ObjectKind::kStream) {
      Bits bits = stream_alignment | offset.constant;
      for (const Affine::Term& term : offset.terms) bits |= term.factor * multiple(term.reg);
      access.b = std::max(access.b, static_cast<std::int64_t>(bits & -bits));
    }
    builder.Append(std::move(access));
    return true;
  });
  Simplify(kernel);
}

}  // namespace pbricks::ir

#include "ir/offsets.hpp"

#include <unordered_map>

#include "ir/affine.hpp"
#include "ir/simplify.hpp"

namespace pbricks::ir {
namespace {

/// By loop parameter: a number that its first value and its step are both multiples of.
std::unordered_map<Reg, Bits> CounterMultiples(const Kernel& kernel, const Definitions& definitions) {
  std::unordered_map<Reg, Bits> multiples;
  std::vector<const Instruction*> loops(kernel.labels);
  Walk(kernel.body, [&](const Instruction& instruction) {
    if (instruction.op == Op::kLoop) loops[instruction.a] = &instruction;
    if (instruction.op != Op::kLoop && instruction.op != Op::kContinue) return;
    for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
      const Reg parameter = loops[instruction.a]->parameters[i];
      const Definition value = definitions[instruction.operands[i]];
      const bool steps = value.op == Op::kAdd && value.operands[0] == parameter;
      multiples[parameter] |=
          definitions.Constant(steps ? value.operands[1] : instruction.operands[i]).value_or(1);
    }
  });
  return multiples;
}

}  // namespace

void NormalizeOffsets(Kernel& kernel, const Facts& facts, const Box& box, const Triple& granule,
                      std::int64_t stream_alignment) {
  const Ranges ranges = FindRanges(kernel, facts, box);
  AffineForms forms(kernel, &ranges);
  const auto counters = CounterMultiples(kernel, forms.GetDefinitions());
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

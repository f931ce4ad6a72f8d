#include "ir/derivatives/terms.hpp"

#include <algorithm>
#include <utility>

namespace pbricks::ir::derivatives {
namespace {

bool IsArithmetic(const Instruction& instruction) {
  return Info(instruction.op).effect == Effect::kPure && instruction.op <= Op::kBitcast;
}

Ranges RangesOf(const Kernel& kernel, const Question& question) {
  const Facts facts{.shapes = question.shapes, .stack_limit = INT32_MAX};
  return FindRanges(kernel, facts, DomainBounds(facts));
}

}  // namespace

Sums::Sums(Draft reversed, const Question& question, Derivative& derivative)
    : main(std::move(reversed)),
      question(question),
      derivative(derivative),
      ranges(RangesOf(main.kernel, question)) {
  Walk(main.kernel.body, [this](const Instruction& instruction) {
    if (instruction.regions.empty() && !instruction.results.empty())
      definitions[instruction.Result()] = instruction;
  });
}

Region Sums::Slice(std::span<const Term> terms) {
  Draft part = Only(main, [&](const Instruction& access) {
    return access.op == Op::kAtomic && std::ranges::count(terms, access.Result(), &Term::Name) > 0;
  });
  main.kernel.registers = std::move(part.kernel.registers);
  return std::move(part.kernel.body);
}

bool Sums::IsMovable(const Region& code, int target) const {
  const Kernel& kernel = main.kernel;
  const auto in_rows = [&](std::int64_t parameter) {
    return parameter >= 0 && parameter < std::ssize(question.roles) && question.roles[parameter].in_rows;
  };
  return !Contains(code, [&](const Instruction& instruction) {
    const Op op = instruction.op;
    if (op == Op::kAtomic) return target >= 0 && instruction.a != target;
    if (op == Op::kLoad)
      return !IsReadOnly(kernel, kernel.objects[instruction.a]) ||
             in_rows(kernel.objects[instruction.a].parameter);
    if (op == Op::kExtent) return in_rows(instruction.a);
    const bool places = op == Op::kPosition || op == Op::kIndex || op == Op::kNeighbor;
    return !IsArithmetic(instruction) && !places && op != Op::kCheck && !IsBranch(instruction) &&
           instruction.regions.empty();
  });
}

Region Sums::Transplant(std::span<const Instruction> code, Regs renamed, const Expander& expand) {
  Kernel& kernel = main.kernel;
  Region copy = Clone(kernel, code, renamed);
  std::swap(kernel.body, copy);
  Expand(kernel, expand);
  std::swap(kernel.body, copy);
  return copy;
}

int Sums::AddStaging(const Numbers& numbers, std::int64_t element_size) {
  const int object = main.AddStream(ParameterKind::kOutput, element_size, element_size % 8 == 0 ? 8 : 4,
                                    AddTemporary(derivative, {element_size}));
  stagings[object] = numbers;
  return object;
}

bool Sums::IsUniform(Reg reg) const {
  const auto found = definitions.find(reg);
  if (found == definitions.end()) return false;
  const Instruction& instruction = found->second;
  const auto is_constant = [this](Reg one) {
    return definitions.contains(one) && definitions.at(one).op == Op::kConst;
  };
  if (instruction.op == Op::kLoad)
    return main.kernel.objects[instruction.a].kind == ObjectKind::kHost &&
           is_constant(instruction.operands[0]);
  if (instruction.op == Op::kExtent) return IsMovable({instruction}, -1);
  return IsArithmetic(instruction) && !IsFloat(main.kernel.TypeOf(reg)) &&
         (!Divides(instruction) || is_constant(instruction.operands[1])) &&
         std::ranges::all_of(instruction.operands, [this](Reg operand) { return IsUniform(operand); });
}

Reg Sums::RepeatUniform(Builder& builder, Reg reg) const {
  const Instruction& instruction = definitions.at(reg);
  Regs operands = instruction.operands;
  for (Reg& operand : operands) operand = RepeatUniform(builder, operand);
  return builder.Emit(instruction.op, builder.TypeOf(reg), operands, instruction.a, instruction.b);
}

}  // namespace pbricks::ir::derivatives

#include "ir/derivatives/terms.hpp"

#include <algorithm>
#include <utility>

#include "ir/splice.hpp"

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

bool IsHarmless(const Draft& draft, const Instruction& one, const Definitions& definitions,
                SlotFinder& slots) {
  if (one.op != Op::kLoad)
    return one.op == Op::kAtomic || (Info(one.op).effect == Effect::kPure && !Divides(one));
  const Object& object = draft.kernel.objects[one.a];
  return definitions.Constant(one.operands[0]) ||
         (object.kind == ObjectKind::kStream &&
          draft.kernel.parameters[object.parameter].kind == ParameterKind::kInput && slots.Find(one));
}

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

std::optional<Region> Sums::CheapSlice(std::span<const Term> terms,
                                       const std::map<Reg, std::int64_t>& members, int target) {
  double bytes = 0;
  for (const Term& term : terms) bytes += ByteWidth(term.type);
  Region slice = Slice(terms);
  if (Uses(slice, Op::kLoop) || !IsMovable(slice, target) ||
      CostOf(main.kernel, slice) > 2 * kOperationsPerByte * bytes)
    return std::nullopt;
  Region code;
  Builder builder(main.kernel, code);
  Walk(slice, [&](Instruction& term) {
    if (term.op == Op::kAtomic) term.operands[0] = builder.I64(members.at(term.Result()));
  });
  builder.Append(std::move(slice));
  return code;
}

void Sums::Drop(std::span<const Term> terms) {
  for (const Term& term : terms) replacements[term.Name()] = [](Builder&) {};
}

bool Sums::IsMovable(const Region& code, int target, bool allows_private) const {
  const Kernel& kernel = main.kernel;
  const auto in_rows = [&](std::int64_t parameter) {
    return parameter >= 0 && parameter < std::ssize(question.roles) && question.roles[parameter].in_rows;
  };
  return !Contains(code, [&](const Instruction& instruction) {
    const Op op = instruction.op;
    if (allows_private && (op == Op::kLoad || op == Op::kStore) && IsPrivate(kernel.objects[instruction.a]))
      return false;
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

SlotFinder Sums::SlotsOf(const Kernel& kernel) const {
  return question.shapes.empty() ? SlotFinder(kernel) : SlotFinder(kernel, question.shapes.at(kDomain));
}

Reg Sums::FlatIndex(Builder& builder, const Shift& at) const {
  const Triple& lengths = question.shapes.at(kDomain).lengths;
  const Reg row = builder.Add(builder.With(Op::kMul, at[2], lengths[1]), at[1]);
  return builder.Add(builder.With(Op::kMul, row, lengths[0]), at[0]);
}

Region Sums::AsElement(const Shift& at, const Region& code, const Regs& renamed,
                       const std::function<void(Builder&, Reg offset, Reg term)>& add) {
  const Extents& domain = question.shapes.at(kDomain);
  return Transplant(code, renamed, [&](Builder& builder, const Instruction& one, Reg& replacement) {
    switch (one.op) {
      case Op::kAtomic: add(builder, one.operands[0], one.operands[1]); return true;
      case Op::kIndex: replacement = FlatIndex(builder, at); return true;
      case Op::kPosition: replacement = at[one.a]; return true;
      case Op::kExtent:
        if (one.a == kDomain) replacement = builder.I64(domain.Get(static_cast<Measure>(one.b)));
        return one.a == kDomain;
      case Op::kNeighbor: {
        const std::int64_t length = domain.lengths[one.a];
        const Reg moved = builder.Add(at[one.a], builder.With(Op::kSMin, one.operands[0], length));
        replacement = builder.With(Op::kSMin, builder.With(Op::kSMax, moved, 0), length - 1);
        return true;
      }
      default: return false;
    }
  });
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

#include "ir/derivatives/tangents.hpp"

#include <utility>

#include "ir/derivatives/rules.hpp"

namespace pbricks::ir::derivatives {

Tangents::Tangents(const Primal& primal, Kernel& kernel)
    : primal_(primal),
      kernel_(kernel),
      definitions_(primal.draft.kernel),
      tangents_(kernel.registers.size(), kNoReg),
      receivers_(kernel.labels) {}

Reg Tangents::OrZero(Builder& builder, Reg reg) const {
  return tangents_[reg] != kNoReg ? tangents_[reg] : builder.Const(kernel_.TypeOf(reg), 0);
}

void Tangents::AddOperands(Builder& builder, Instruction& instruction, const Regs& receivers) const {
  for (std::size_t i = 0; i < receivers.size(); ++i) {
    if (primal_.IsActive(receivers[i]))
      instruction.operands.push_back(OrZero(builder, instruction.operands[i]));
  }
}

void Tangents::AddReceivers(Regs& receivers) {
  for (const Reg reg : Regs(receivers)) {
    if (primal_.IsActive(reg))
      tangents_[reg] = receivers.emplace_back(kernel_.NewRegister(kernel_.TypeOf(reg)));
  }
}

Reg Tangents::ChainRule(Builder& builder, const Instruction& instruction) const {
  if (Info(instruction.op).effect == Effect::kConvergent || instruction.op == Op::kFloatToFloat) {
    Regs operands = instruction.operands;
    operands[0] = OrZero(builder, operands[0]);
    return builder.Emit(instruction.op, kernel_.TypeOf(instruction.Result()), operands, instruction.a,
                        instruction.b);
  }
  Reg sum = kNoReg;
  for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
    const Reg change = tangents_[instruction.operands[i]];
    const Reg term =
        change == kNoReg ? kNoReg : Scale(builder, instruction, i, change, definitions_, std::identity{});
    if (term != kNoReg) sum = sum == kNoReg ? term : builder.Binary(Op::kFAdd, sum, term);
  }
  return sum;
}

void Tangents::AddTo(Region& region, const Taker& take) {
  Builder builder(kernel_, region);
  for (Instruction& instruction : std::exchange(region, {})) {
    if (!instruction.regions.empty()) {
      receivers_[instruction.a] = {instruction.results, instruction.parameters};
      AddOperands(builder, instruction, instruction.parameters);
      AddReceivers(instruction.parameters);
      AddReceivers(instruction.results);
      for (Region& inner : instruction.regions) AddTo(inner, take);
      builder.Append(std::move(instruction));
    } else if (IsBranch(instruction)) {
      const Receivers& target = receivers_[instruction.a];
      AddOperands(builder, instruction, instruction.op == Op::kBreak ? target.results : target.parameters);
      builder.Append(std::move(instruction));
    } else if (!take || !take(builder, instruction)) {
      builder.Append(instruction);
      if (!instruction.results.empty() && primal_.IsActive(instruction.Result()))
        tangents_[instruction.Result()] = ChainRule(builder, instruction);
    }
  }
}

}  // namespace pbricks::ir::derivatives

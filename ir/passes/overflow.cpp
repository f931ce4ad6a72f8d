#include "ir/passes/overflow.hpp"

#include <ranges>
#include <set>

#include "ir/definitions.hpp"

namespace pbricks::ir {
namespace {

/// By register: whether it goes into nothing but the offsets of raw pointers, which no check has seen.
std::vector<bool> FindUncheckedIndices(const Kernel& kernel) {
  std::vector<bool> is_raw(kernel.parameters.size());
  for (const Capture& capture : kernel.captures) {
    if (capture.parameter >= 0 && capture.size == 0 &&
        (capture.kind == CaptureKind::kPointer || capture.kind == CaptureKind::kUnknown))
      is_raw[capture.parameter] = true;
  }
  std::vector<bool> is_unchecked(kernel.registers.size(), !kernel.captures.empty());
  std::vector<const Instruction*> order;
  Walk(kernel.body, [&](const Instruction& instruction) { order.push_back(&instruction); });
  for (const Instruction* user : std::views::reverse(order)) {
    if (Info(user->op).effect == Effect::kPure && is_unchecked[user->Result()]) continue;
    const bool is_raw_access = IsAccess(*user) && kernel.objects[user->a].kind == ObjectKind::kStream &&
                               is_raw[kernel.objects[user->a].parameter];
    for (const Reg operand : std::views::drop(user->operands, is_raw_access ? 1 : 0))
      is_unchecked[operand] = false;
  }
  return is_unchecked;
}

}  // namespace

void ForgetOverflowPromises(Kernel& kernel) {
  std::set<Reg> counters;
  std::set<Reg> continued;
  const std::vector<bool> is_unchecked = FindUncheckedIndices(kernel);
  Walk(kernel.body, [&](const Instruction& instruction) {
    counters.insert(instruction.parameters.begin(), instruction.parameters.end());
    if (instruction.op == Op::kContinue)
      continued.insert(instruction.operands.begin(), instruction.operands.end());
  });
  Walk(kernel.body, [&](Instruction& instruction) {
    if (!instruction.no_signed_wrap || kernel.TypeOf(instruction.Result()) == Type::kI64 ||
        is_unchecked[instruction.Result()])
      return;
    instruction.no_signed_wrap = instruction.op == Op::kAdd && counters.contains(instruction.operands[0]) &&
                                 continued.contains(instruction.Result());
  });
}

}  // namespace pbricks::ir

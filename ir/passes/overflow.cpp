#include "ir/passes/overflow.hpp"

#include <set>

namespace pbricks::ir {

void ForgetOverflowPromises(Kernel& kernel) {
  std::set<Reg> counters;
  std::set<Reg> continued;
  Walk(kernel.body, [&](const Instruction& instruction) {
    counters.insert(instruction.parameters.begin(), instruction.parameters.end());
    if (instruction.op == Op::kContinue)
      continued.insert(instruction.operands.begin(), instruction.operands.end());
  });
  Walk(kernel.body, [&](Instruction& instruction) {
    if (!instruction.no_signed_wrap || kernel.TypeOf(instruction.Result()) == Type::kI64) return;
    instruction.no_signed_wrap = instruction.op == Op::kAdd && counters.contains(instruction.operands[0]) &&
                                 continued.contains(instruction.Result());
  });
}

}  // namespace pbricks::ir

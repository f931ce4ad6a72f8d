#include "ir/passes/contraction.hpp"

#include "ir/builder.hpp"
#include "ir/definitions.hpp"

namespace pbricks::ir {

void FuseMultiplyAdds(Kernel& kernel) {
  const Definitions definitions(kernel);
  std::vector<int> uses(kernel.registers.size());
  Walk(kernel.body, [&](const Instruction& instruction) {
    for (const Reg operand : instruction.operands) ++uses[operand];
  });
  Expand(kernel, [&](Builder& builder, const Instruction& sum, Reg&) {
    if (sum.op != Op::kFAdd && sum.op != Op::kFSub) return false;
    const Type type = kernel.TypeOf(sum.Result());
    const auto is_product = [&](int side) { return definitions[sum.operands[side]].op == Op::kFMul; };
    if (type == Type::kF16 || (!is_product(0) && !is_product(1))) return false;
    // Of two products, the one with fewer uses is likelier to vanish.
    const int side =
        is_product(0) && (!is_product(1) || uses[sum.operands[0]] <= uses[sum.operands[1]]) ? 0 : 1;
    const Definition product = definitions[sum.operands[side]];
    Regs operands{product.operands[0], product.operands[1], sum.operands[1 - side]};
    if (sum.op == Op::kFSub) {
      Reg& subtracted = operands[side == 0 ? 2 : 0];
      subtracted = builder.Emit(Op::kFNeg, type, {subtracted});
    }
    builder.Append(Instruction{.op = Op::kFma, .results = sum.results, .operands = operands});
    return true;
  });
}

}  // namespace pbricks::ir

// A driver recognises some sequences of instructions as one operation, and then compiles that wrongly.
// Each such sequence has an operand that the driver must see through. The emitter mixes that operand with a
// zero that comes from the launch, which costs at most one instruction.
//
// tests/providers/idioms_test.cpp has these sequences, and many that drivers get right.
#include "codegen/shader/disguises.hpp"

#include "codegen/spirv_features.hpp"

namespace pbricks::codegen::shader {
namespace {

using ir::Op;
using ir::Type;

bool IsPartOfWideProduct(const ir::Definitions& definitions, ir::Reg reg) {
  while (definitions[reg].op == Op::kTrunc || definitions[reg].op == Op::kLShr)
    reg = definitions[reg].operands[0];
  const ir::Definition product = definitions[reg];
  const auto is_widened = [&](ir::Reg factor) {
    return definitions[factor].op == Op::kZExt || definitions[factor].op == Op::kAnd;
  };
  return product.op == Op::kMul && (is_widened(product.operands[0]) || is_widened(product.operands[1]));
}

}  // namespace

bool NeedsDisguise(const Program& program, const ir::Definitions& definitions,
                   const ir::Instruction& instruction, std::size_t operand) {
  const std::vector<ir::Reg>& operands = instruction.operands;
  const Type type = program.kernel.TypeOf(operands[operand]);
  const auto is_constant = [&](std::size_t which) {
    return definitions.Constant(operands[which]).has_value();
  };
  switch (instruction.op) {
    // Lavapipe may find a zero that we cannot, as in a loop that it unrolls. The other cases are NVIDIA's.
    case Op::kFDiv: return HasFeature(program.target, spirv::kFoldsDivision);
    // Swapping two bytes gives any value.
    case Op::kShl: return operand == 1 && definitions.Constant(operands[1]) == 8;
    // So does counting the bits of 8 or 16.
    case Op::kPopCount: return true;
    // A product with the lowest of 64 bits becomes a test of that bit, whose upper half is not set.
    case Op::kAnd: return IsInteger(type) && definitions.Constant(operands[operand]) == 1;
    // A test of a product for overflow does not compile.
    case Op::kEq:
    case Op::kNe:
    case Op::kULt:
    case Op::kULe: return IsPartOfWideProduct(definitions, operands[operand]);
    // A saturating sum or difference of 64 bits is made in two halves, each by itself.
    case Op::kUMin:
    case Op::kUMax: return type == Type::kI64;
    case Op::kSelect:
      if (type == Type::kI64) return operand == (is_constant(1) ? 1U : 2U);
      // The choice between a float and its bound becomes a minimum that flushes subnormals.
      return type == Type::kF32 && is_constant(operand) && definitions[operands[0]].op >= Op::kFEq &&
             definitions[operands[0]].op <= Op::kFLe;
    default: return false;
  }
}

}  // namespace pbricks::codegen::shader

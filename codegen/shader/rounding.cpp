// Whether a real is whole is decided on its bits, so none of this depends on how the device treats
// subnormals.
#include "codegen/shader/rounding.hpp"

#include "codegen/shader/number.hpp"
#include "codegen/spirv_features.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen::shader {
namespace {

using ir::Op;

Number Truncate(Number x) {
  const Format format(x.Type());
  const Number exponent = (Magnitude(x) >> format.fraction) - format.bias;
  const Number fraction =
      exponent.Like(format.LeastNormal() - 1) >> exponent.Apply(Op::kUMin, format.fraction);
  return Select(exponent < 0, Sign(x), x.Bits() & (fraction ^ -1)).As(x.Type());
}

/// The floor or the ceiling, for a `step` of -1 or 1.
Number RoundToward(Number x, int step) {
  const Number whole = Truncate(x);
  const Number is_negative = x.Bits() < 0;
  return Select(whole.Bits().Equals(x.Bits()) | (step < 0 ? !is_negative : is_negative), whole, whole + step);
}

Number RoundEven(Number x) {
  const Format format(x.Type());
  const Number least_whole = x.Bits().Like(format.Power(format.fraction));
  const Number shift = least_whole.As(x.Type());
  return Select(Magnitude(x) < least_whole, WithSign((Magnitude(x).As(x.Type()) + shift - shift).Bits(), x),
                x);
}

}  // namespace

void ExpandRounding(ir::Kernel& kernel, const Target& target) {
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& instruction, ir::Reg& replacement) {
    const Op op = instruction.op;
    if (op != Op::kFloor && op != Op::kCeil && op != Op::kRoundToZero && op != Op::kRoundEven) return false;
    const Number x(builder, instruction.operands[0]);
    if (!HasFeature(target, spirv::OfType(spirv::kRoughRounding, x.Type()))) return false;
    replacement = (op == Op::kRoundToZero ? Truncate(x)
                   : op == Op::kRoundEven ? RoundEven(x)
                                          : RoundToward(x, op == Op::kFloor ? -1 : 1))
                      .Get();
    return true;
  });
}

}  // namespace pbricks::codegen::shader

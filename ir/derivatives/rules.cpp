// The derivative of each floating instruction.
//
// The front end computes both sides of `x > 0 ? sqrt(x) : 0`, so a derivative meets the NaN of a side that
// was not taken, with a factor of zero. Every product therefore lets zero win, unless one factor is a finite
// constant.
#include "ir/derivatives/rules.hpp"

#include <cmath>
#include <numbers>

#include "ir/derivatives/derivative.hpp"
#include "ir/evaluate.hpp"

namespace pbricks::ir::derivatives {
namespace {

using enum MathFunction;

/// A float register with operators.
struct Value {
  Builder* builder;
  Reg reg;

  Value Of(double constant) const { return {builder, Real(*builder, builder->TypeOf(reg), constant)}; }
  Value Apply(Op op) const { return {builder, builder->Emit(op, builder->TypeOf(reg), {reg})}; }
  Value Apply(Op op, Value right) const { return {builder, builder->Binary(op, reg, right.reg)}; }
  Value Apply(MathFunction function) const {
    return {builder,
            builder->Emit(Op::kMath1, builder->TypeOf(reg), {reg}, static_cast<std::int64_t>(function))};
  }
  Value Apply(MathFunction function, Value right) const {
    return {builder, builder->Emit(Op::kMath2, builder->TypeOf(reg), {reg, right.reg},
                                   static_cast<std::int64_t>(function))};
  }
  Value Choose(Value yes, Value no) const { return {builder, builder->Select(reg, yes.reg, no.reg)}; }

  Value operator-() const { return Apply(Op::kFNeg); }
  Value operator+(Value right) const { return Apply(Op::kFAdd, right); }
  Value operator-(Value right) const { return Apply(Op::kFSub, right); }
  Value operator*(Value right) const { return Apply(Op::kFMul, right); }
  Value operator/(Value right) const { return Apply(Op::kFDiv, right); }
  Value operator+(double right) const { return *this + Of(right); }
  Value operator*(double right) const { return *this * Of(right); }
  Value Under(double numerator) const { return Of(numerator) / *this; }
  Value Times(Value right) const { return {builder, Product(*builder, reg, right.reg)}; }
  Value IsZero() const { return Apply(Op::kFEq, Of(0)); }
  Value Sign() const { return IsZero().Choose(Of(0), Of(1).Apply(Op::kCopySign, *this)); }
};

/// Reflects what is below 1/2, steps up by the recurrence, and ends with the asymptotic series.
Value Digamma(Value x) {
  constexpr int kSteps = 12;
  const Value is_low = x.Apply(Op::kFLt, x.Of(0.5));
  Value at = is_low.Choose(-x + 1, x);
  const Value fraction = x - x.Apply(Op::kRoundEven);
  Value sum = is_low.Choose((fraction * std::numbers::pi).Apply(kTan).Under(std::numbers::pi), x.Of(0));
  for (int step = 0; step < kSteps; ++step, at = at + 1) sum = sum + at.Under(1);
  const Value square = (at * at).Under(1);
  Value series = x.Of(0);
  for (const double term : {-691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12})
    series = (series + term) * square;
  return at.Apply(kLog) - at.Under(0.5) - series - sum;
}

Value Slope(MathFunction function, Value x, Value result) {
  using std::numbers::ln10, std::numbers::ln2, std::numbers::inv_sqrtpi;
  const auto one_less_square = [&] { return (-x + 1) * (x + 1); };
  switch (function) {
    case kSin: return x.Apply(kCos);
    case kCos: return -x.Apply(kSin);
    case kTan: return result * result + 1;
    case kAsin: return one_less_square().Apply(Op::kSqrt).Under(1);
    case kAcos: return one_less_square().Apply(Op::kSqrt).Under(-1);
    case kAtan: return (x * x + 1).Under(1);
    case kSinh: return x.Apply(kCosh);
    case kCosh: return x.Apply(kSinh);
    case kTanh: {
      // One less the result's square would lose all digits far from zero.
      const Value inverse = x.Apply(kCosh).Under(1);
      return inverse * inverse;
    }
    case kAsinh: return x.Apply(kHypot, x.Of(1)).Under(1);
    case kAcosh: return ((x + -1).Apply(Op::kSqrt) * (x + 1).Apply(Op::kSqrt)).Under(1);
    case kAtanh: return one_less_square().Under(1);
    case kExp: return result;
    case kExp2: return result * ln2;
    case kExp10: return result * ln10;
    case kExpm1: return x.Apply(kExp);
    case kLog: return x.Under(1);
    case kLog2: return x.Under(1 / ln2);
    case kLog10: return x.Under(1 / ln10);
    case kLog1p: return (x + 1).Under(1);
    case kCbrt: return (result * result * 3).Under(1);
    case kErf: return (-(x * x)).Apply(kExp) * (2 * inv_sqrtpi);
    case kErfc: return (-(x * x)).Apply(kExp) * (-2 * inv_sqrtpi);
    case kTgamma: return result * Digamma(x);
    default: return Digamma(x);
  }
}

Value Slope(MathFunction function, Value x, Value y, Value result, bool by_x) {
  switch (function) {
    case kAtan2: {
      const Value norm = x.Apply(kHypot, y);
      return (by_x ? y : -x) / norm / norm;
    }
    case kPow: return by_x ? y.Times(x.Apply(kPow, y + -1)) : result.Times(x.Apply(kLog));
    case kHypot: return result.IsZero().Choose(x.Of(0), (by_x ? x : y) / result);
    default: return by_x ? x.Of(1) : ((result - x) / y).Apply(Op::kRoundEven);
  }
}

}  // namespace

Reg Real(Builder& builder, Type type, double value) {
  return builder.Const(type, static_cast<std::int64_t>(FromDouble(type, value)));
}

Reg Product(Builder& builder, Reg change, Reg factor) {
  const Type type = builder.TypeOf(change);
  const Reg zero = builder.Const(type, 0);
  const Reg change_counts = builder.Binary(Op::kFNe, change, zero);
  const Reg counts = builder.And(change_counts, builder.Binary(Op::kFNe, factor, zero));
  return builder.Emit(Op::kSelect, type, {counts, builder.Binary(Op::kFMul, change, factor), zero}, 1);
}

Reg Scale(Builder& builder, const Instruction& instruction, std::size_t operand, Reg change,
          const Definitions& definitions, const std::function<Reg(Reg)>& values) {
  const auto at = [&](std::size_t index) { return Value{&builder, values(instruction.operands[index])}; };
  const auto is_tame = [&](std::size_t index) {
    const Definition definition = definitions[instruction.operands[index]];
    return definition.op == Op::kConst && std::isnormal(ToDouble(builder.TypeOf(change), definition.a));
  };
  const Value d{&builder, change};
  const Value result{&builder, values(instruction.Result())};
  const auto function = static_cast<MathFunction>(instruction.a);
  const auto only_if = [&](Value condition, bool outcome) {
    const Value zero = d.Of(0);
    return (outcome ? condition.Choose(d, zero) : condition.Choose(zero, d)).reg;
  };
  switch (instruction.op) {
    case Op::kFAdd:
    case Op::kFloatToFloat: return change;
    case Op::kFSub: return operand == 0 ? change : (-d).reg;
    case Op::kFNeg: return (-d).reg;
    case Op::kFma:
    case Op::kFMul:
      if (operand == 2) return change;
      if (instruction.operands[0] == instruction.operands[1])
        return operand == 0 ? (d + d).Times(at(0)).reg : kNoReg;
      return (is_tame(1 - operand) ? d * at(1 - operand) : d.Times(at(1 - operand))).reg;
    case Op::kFDiv:
      if (operand == 0) return (is_tame(1) ? d / at(1) : d.Times(at(1).Under(1))).reg;
      // This needs no division but the one that the other slope has. The square of the reciprocal is never
      // formed, since it leaves the range long before the quotient does.
      return d.Times(at(1).Under(1)).Times(-(at(0) * at(1).Under(1))).reg;
    case Op::kFMin:
    case Op::kFMax: return only_if(result.Apply(Op::kFEq, at(0)), operand == 0);
    case Op::kSelect:
      if (instruction.operands[1] == instruction.operands[2]) return operand == 1 ? change : kNoReg;
      return only_if(at(0), operand == 1);
    case Op::kFAbs: return d.Times(at(0).Sign()).reg;
    case Op::kCopySign: return operand == 0 ? d.Times(at(0).Sign() * result.Sign()).reg : kNoReg;
    // The root of -0 is -0. Many kernels have its reciprocal already.
    case Op::kSqrt: return d.Times(result.Under(1).Apply(Op::kFAbs) * 0.5).reg;
    case Op::kMath1: return d.Times(Slope(function, at(0), result)).reg;
    case Op::kMath2: return d.Times(Slope(function, at(0), at(1), result, operand == 0)).reg;
    case Op::kFloor:
    case Op::kCeil:
    case Op::kRoundToZero:
    case Op::kRoundAway:
    case Op::kRoundEven: return kNoReg;
    default:
      throw NoDerivative("the instruction '" + std::string(Info(instruction.op).text) +
                         "' has no derivative");
  }
}

}  // namespace pbricks::ir::derivatives

#include "codegen/math/elementary.hpp"

#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/MDBuilder.h>

#include <limits>
#include <numbers>
#include <optional>

#include "codegen/math/exponents.hpp"

// Each polynomial is a minimax fit for the relative error of its function on the stated interval,
// rounded to float one coefficient at a time.

namespace pbricks::codegen {
namespace {

using ir::MathFunction;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kLn2High = 0x1.62e43p-1;
constexpr double kLn2Low = -0x1.05c61p-29;

/// factor * e^(x + tail), for x in [-104, 89] and a tiny tail.
Expression ScaledExp(const Exponents& exponents, Expression x, std::optional<Expression> tail = {},
                     std::optional<Expression> factor = {}) {
  const Expression rounded = Fma(x, std::numbers::log2e, kRounder);
  const Expression n = rounded - kRounder;
  const Expression reduced = Fma(n, -kLn2High, x);
  const Expression r = tail ? reduced + Fma(n, -kLn2Low, *tail) : Fma(n, -kLn2Low, reduced);
  // |r| <= ln(2) / 2
  const Expression slope =
      Polynomial(r, {1, 0.49999994, 0.166665211, 0.0416682772, 0.00836868677, 0.00138198247});
  return exponents.Scale(factor ? Fma(slope * r, *factor, *factor) : Fma(slope, r, 1), rounded);
}

Expression Exp(const Exponents& exponents, Expression x, bool is_gpu) {
  if (is_gpu) return ScaledExp(exponents, AtMost(AtLeast(x, -104), 89));
  // A product that underflows takes an Intel core over a hundred cycles, so such lanes compute e^0.
  const Expression vanishes = x < -104;
  return Select(vanishes, 0, ScaledExp(exponents, Select(vanishes, 0, AtMost(x, 89))));
}

/// 2^(x - n) for the nearest integer n, where `rounded` is kRounder + n.
Expression Exp2Fraction(Expression x, Expression rounded) {
  return Polynomial(x - (rounded - kRounder), {1, 0.693147182, 0.240226477, 0.0555035956, 0.00961849932,
                                               0.00133909704, 0.000153293106});
}

Expression Exp2(const Exponents& exponents, Expression x) {
  const Expression bounded = AtMost(AtLeast(x, -151), 129);
  const Expression rounded = bounded + kRounder;
  return exponents.Scale(Exp2Fraction(bounded, rounded), rounded);
}

Expression Log(const Exponents& exponents, Expression x) {
  return exponents.Logarithm(x, [](Expression mantissa, Expression exponent) {
    const Expression f = mantissa - 1;  // |f| <= 1/3
    const Expression curve = Polynomial(f, {-0.5, 0.333332151, -0.249998003, 0.20010446, -0.166803762,
                                            0.140053064, -0.121857144, 0.139868975, -0.12885648});
    return Fma(exponent, kLn2High, Fma(curve, f * f, f));
  });
}

/// The three parts of pi / 2 keep the reduction accurate up to here.
constexpr double kLargestAngle = 0x1p17;

/// sin(x + quarter_turns * pi / 2)
Expression Sine(Expression x, int quarter_turns) {
  const Expression rounded = Fma(Abs(x), 2 / std::numbers::pi, kRounder);
  const Expression n = rounded - kRounder;
  const Expression r = Fma(n, 0x1.ee59dap-50, Fma(n, 0x1.777a5cp-25, Fma(n, -0x1.921fb6p0, Abs(x))));
  const Expression square = r * r;  // |r| <= pi / 4
  const Expression sine =
      Fma(Polynomial(square, {-0.166666538, 0.00833210722, -0.000195080662}), square * r, r);
  const Expression cosine = Polynomial(square, {1, -0.5, 0.0416666456, -0.00138872978, 2.44300882e-05});
  const Expression quadrant = rounded.Bits() + quarter_turns;
  const Expression sign = quarter_turns == 0 ? (quadrant << 30) ^ x.Bits() : quadrant << 30;
  return (Select((quadrant & 1).IsNonZero(), cosine, sine).Bits() ^ (sign & 0x80000000)).FromBits();
}

/// `usual`, but the library's value where the angle is too large. Few launches take the branch.
llvm::Value* MendLargeAngles(Expression x, Expression usual, MathFunction function, MathEmitter library) {
  const auto body = [&](llvm::IRBuilderBase& builder, Operands operands) {
    llvm::BasicBlock* entry = builder.GetInsertBlock();
    entry->getParent()->addFnAttr(llvm::Attribute::AlwaysInline);
    auto* rare = llvm::BasicBlock::Create(builder.getContext(), "rare", entry->getParent());
    auto* done = llvm::BasicBlock::Create(builder.getContext(), "done", entry->getParent());
    llvm::Value* large = (Abs({builder, operands[0]}) > kLargestAngle).Get();
    builder.CreateCondBr(large->getType()->isVectorTy() ? builder.CreateOrReduce(large) : large, rare, done,
                         llvm::MDBuilder(builder.getContext()).createUnlikelyBranchWeights());
    builder.SetInsertPoint(rare);
    llvm::Value* mended = builder.CreateSelect(large, library(builder, {operands[0]}), operands[1]);
    builder.CreateBr(done);
    builder.SetInsertPoint(done);
    llvm::PHINode* result = builder.CreatePHI(mended->getType(), 2);
    result->addIncoming(operands[1], entry);
    result->addIncoming(mended, rare);
    return result;
  };
  return CallHelper(x.Builder(), "large_" + std::string(ir::Info(function).name), {x.Get(), usual.Get()},
                    body);
}

Expression Erfc(const Exponents& exponents, Expression x) {
  const Expression a = AtMost(Abs(x), 10.1);
  const Expression t = a.Like(1) / (a + 2);
  // e^(a^2) erfc(a) = t * P(a t). The second step takes back the rounding errors of t.
  const Expression rough = a * t;
  const Expression q = Fma(Fma(-rough, a, Fma(rough, -2, a)), t, rough);
  const Expression slope = Polynomial(q, {-2.51351786, 0.973030567, 0.422208518, -0.18711473, -0.244992062,
                                          0.178625941, -0.33598718, 0.527012408, -0.324667662, 0.069577828});
  const Expression square = a * a;
  const Expression upper = ScaledExp(exponents, -square, Fma(-a, a, square), Fma(slope, q, 2) * t);
  return Select(x < 0, x.Like(2) - upper, upper);
}

/// The special function units of a GPU: about 22 good bits, and subnormals flushed.
class Hardware {
 public:
  explicit Hardware(Isa isa) : is_ptx_(isa == Isa::kPtx) {}

  Expression Exp2(Expression x) const {
    return Call(x, llvm::Intrinsic::nvvm_ex2_approx_ftz, llvm::Intrinsic::amdgcn_exp2);
  }
  Expression Log2(Expression x) const {
    return Call(x, llvm::Intrinsic::nvvm_lg2_approx_ftz_f, llvm::Intrinsic::amdgcn_log);
  }
  Expression Sin(Expression x) const {
    return Call(x, llvm::Intrinsic::nvvm_sin_approx_ftz_f, llvm::Intrinsic::sin);
  }
  Expression Cos(Expression x) const {
    return Call(x, llvm::Intrinsic::nvvm_cos_approx_ftz_f, llvm::Intrinsic::cos);
  }

 private:
  Expression Call(Expression x, llvm::Intrinsic::ID ptx, llvm::Intrinsic::ID amdgcn) const {
    return x.With(InPieces(x.Builder(), 1, {x.Get()}, [&](llvm::IRBuilderBase& builder, Operands scalar) {
      return Expression(builder, scalar[0]).Apply(is_ptx_ ? ptx : amdgcn).Get();
    }));
  }

  bool is_ptx_;
};

/// Half the instructions of the polynomial, for one more ULP. Only the power of two is clamped: what
/// it leaves over overflows or underflows by itself.
Expression Exp(Expression x, const Hardware& hardware) {
  constexpr double kLog2eHigh = 0x1.715476p0;
  llvm::IRBuilderBase& builder = x.Builder();
  llvm::Value* power = builder.CreateMaxNum((x * kLog2eHigh).Get(), x.Like(-126).Get());
  const Expression rounded = x.With(builder.CreateMinNum(power, x.Like(127).Get())) + kRounder;
  const Expression rest =
      Fma(x, std::numbers::log2e - kLog2eHigh, Fma(x, kLog2eHigh, x.Like(kRounder) - rounded));
  return hardware.Exp2(rest) * PowerOfTwo(rounded);
}

Expression Erf(Expression x, const Hardware* hardware) {
  const Expression a = AtMost(Abs(x), 4);
  // a <= 1
  const Expression near = Fma(Polynomial(x * x, {0.128379166, -0.37612626, 0.112835787, -0.0268533472,
                                                 0.0051871622, -0.00079978531, 7.80690316e-05}),
                              a, a);
  // log2(erfc(a)), for a in [1, 4]
  const Expression power = Polynomial(a - 1, {-2.66841674, -3.80722117, -1.21640646, -0.0596728139,
                                              0.0138916923, -0.00232997234, 0.000181710726});
  const Expression rounded = power + kRounder;
  const Expression far = hardware != nullptr ? x.Like(1) - hardware->Exp2(power)
                                             : Fma(-Exp2Fraction(power, rounded), PowerOfTwo(rounded), 1);
  return CopySign(Select(a < 1, near, far), x);
}

/// pow(x, y) from `magnitude`, which is pow(|x|, y) unless y is zero.
Expression SignedPower(Expression x, Expression y, Expression magnitude) {
  const auto is_whole = [](Expression value) { return value.Equals(value.Apply(llvm::Intrinsic::trunc)); };
  const Expression of_negative =
      Select(is_whole(y * 0.5), magnitude, Select(is_whole(y), -magnitude, x.Like(kNan)));
  return Select(y.Equals(0), 1, Select(x < 0, of_negative, magnitude));
}

std::optional<Expression> Approximate(const Hardware& hardware, MathFunction function, Expression x,
                                      Expression y) {
  switch (function) {
    case MathFunction::kExp: return hardware.Exp2(x * std::numbers::log2e);
    case MathFunction::kExp2: return hardware.Exp2(x);
    case MathFunction::kExp10: return hardware.Exp2(x * (std::numbers::ln10 * std::numbers::log2e));
    case MathFunction::kLog: return hardware.Log2(x) * std::numbers::ln2;
    case MathFunction::kLog2: return hardware.Log2(x);
    case MathFunction::kLog10: return hardware.Log2(x) * (std::numbers::ln2 * std::numbers::log10e);
    case MathFunction::kSin: return hardware.Sin(x);
    case MathFunction::kCos: return hardware.Cos(x);
    case MathFunction::kPow: return SignedPower(x, y, hardware.Exp2(y * hardware.Log2(Abs(x))));
    default: return std::nullopt;
  }
}

}  // namespace

llvm::Value* EmitElementary(llvm::IRBuilderBase& builder, const Target& target, MathMode mode,
                            MathFunction function, Operands operands, MathEmitter library) {
  const Expression x(builder, operands.front());
  const Expression y(builder, operands.back());
  const Isa isa = target.isa;
  const Hardware hardware(isa);
  const Exponents exponents(target, x);
  const bool uses_hardware = isa != Isa::kCpu && mode != MathMode::kExact;  // kExact keeps the CPU's bits.
  const bool fast = mode == MathMode::kFast;
  if (uses_hardware && fast) {
    if (const auto result = Approximate(hardware, function, x, y)) return result->Get();
  }
  switch (function) {
    case MathFunction::kExp:
      return (uses_hardware ? Exp(x, hardware) : Exp(exponents, x, isa != Isa::kCpu)).Get();
    case MathFunction::kExp2: return Exp2(exponents, x).Get();
    case MathFunction::kLog: return Log(exponents, x).Get();
    case MathFunction::kSin: return MendLargeAngles(x, Sine(x, 0), function, library);
    case MathFunction::kCos: return MendLargeAngles(x, Sine(x, 1), function, library);
    case MathFunction::kErf: return Erf(x, uses_hardware ? &hardware : nullptr).Get();
    case MathFunction::kErfc: return Erfc(exponents, x).Get();
    case MathFunction::kPow:
      return fast ? SignedPower(x, y, Exp2(exponents, y * std::numbers::log2e * Log(exponents, Abs(x)))).Get()
                  : nullptr;
    default: return nullptr;
  }
}

}  // namespace pbricks::codegen

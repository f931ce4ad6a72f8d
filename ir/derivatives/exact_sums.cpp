// Sums whose terms may arrive in any order, by the pre-rounding of Demmel and Nguyen. A first pass finds the
// greatest exponent among each slot's terms. The main pass then cuts every term off at a fixed place below
// that, and adds it as integers, which is associative. A last pass turns the integers into a float.
//
// A float keeps 40 bits of each term and a double 60, in limbs of 20. Each limb has 64 bits to grow in, so
// a slot can take 2^43 terms. Infinities are counted by sign, and a NaN counts as both.
#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/derivatives/rules.hpp"
#include "ir/derivatives/terms.hpp"

namespace pbricks::ir::derivatives {
namespace {

constexpr int kLimbBits = 20;
constexpr std::int64_t kLimbMask = (1 << kLimbBits) - 1;
/// The limbs of a number lie at this multiple of its offset.
constexpr std::int64_t kSpread = 4;

struct Format {
  explicit Format(Type type)
      : fraction_bits(type == Type::kF32 ? 23 : 52),
        special(type == Type::kF32 ? 255 : 2047),
        limbs(type == Type::kF32 ? 2 : 3) {}

  int fraction_bits;
  std::int64_t special;  ///< The exponent of infinities and NaNs.
  int limbs;             ///< The most significant is first.
};

/// Subnormals have the exponent of the least normal number.
Reg ExponentOf(Builder& builder, Reg term) {
  const Format format(builder.TypeOf(term));
  const Reg field = builder.With(
      Op::kAnd, builder.With(Op::kLShr, builder.ToWord(term), format.fraction_bits), format.special);
  return builder.With(Op::kSMax, field, 1);
}

Reg LimbOffset(Builder& builder, Reg offset, int limb) {
  return builder.With(Op::kAdd, builder.With(Op::kMul, offset, kSpread), std::int64_t{8} * limb);
}

Reg LoadExponent(Builder& builder, int exponents, Reg offset) {
  return builder.ToWord(builder.Load(Type::kI32, exponents, offset));
}

void AddToLimbs(Builder& builder, int exponents, int limbs, Reg offset, Reg term) {
  const Type type = builder.TypeOf(term);
  const Format format(type);
  const Reg exponent = ExponentOf(builder, term);
  const Reg greatest = LoadExponent(builder, exponents, offset);
  const Reg size = builder.ToWord(builder.Emit(Op::kFAbs, type, {term}));
  // Taking off all of the exponent but 1 leaves the hidden bit, if there is one.
  const Reg mantissa =
      builder.Sub(size, builder.With(Op::kShl, builder.With(Op::kAdd, exponent, -1), format.fraction_bits));
  const Reg aligned = builder.With(Op::kShl, mantissa, format.limbs * kLimbBits - format.fraction_bits - 1);
  const Reg kept =
      builder.Binary(Op::kLShr, aligned, builder.With(Op::kUMin, builder.Sub(greatest, exponent), 63));
  const Reg zero = builder.Const(type, 0);
  const Reg is_negative = builder.Binary(Op::kFLt, term, zero);
  const Reg is_positive = builder.Binary(Op::kFLt, zero, term);
  const Reg is_special = builder.With(Op::kEq, exponent, format.special);
  const Reg has_special = builder.With(Op::kEq, greatest, format.special);
  for (int limb = 0; limb < format.limbs; ++limb) {
    const Reg part = builder.With(
        Op::kAnd, builder.With(Op::kLShr, kept, std::int64_t{kLimbBits} * (format.limbs - 1 - limb)),
        kLimbMask);
    const Reg finite = builder.Select(is_negative, builder.Sub(builder.I64(0), part), part);
    const Reg counts = builder.And(is_special, builder.Not(limb == 0 ? is_negative : is_positive));
    const Reg addend = builder.Select(has_special, builder.ToWord(counts), finite);
    builder.Atomic(Combiner::kAdd, limbs, LimbOffset(builder, offset, limb), addend);
  }
}

Reg SumOfLimbs(Builder& builder, int exponents, int limbs, Reg offset, Type type) {
  const Format format(type);
  Regs parts;
  for (int limb = 0; limb < format.limbs; ++limb)
    parts.push_back(builder.Load(Type::kI64, limbs, LimbOffset(builder, offset, limb)));
  const auto infinity_if = [&](Reg count, double infinity) {
    const Reg none = builder.With(Op::kEq, count, 0);
    const Reg zero = builder.Const(type, 0);
    return builder.Select(none, zero, Real(builder, type, infinity));
  };
  const Reg positive = infinity_if(parts[0], INFINITY);
  const Reg special = builder.Binary(Op::kFAdd, positive, infinity_if(parts[1], -INFINITY));
  for (int limb = format.limbs - 1; limb > 0; --limb) {
    parts[limb - 1] = builder.Add(parts[limb - 1], builder.With(Op::kAShr, parts[limb], kLimbBits));
    parts[limb] = builder.With(Op::kAnd, parts[limb], kLimbMask);
  }
  Reg sum = builder.Const(type, 0);
  for (int limb = 0; limb < format.limbs; ++limb) {
    const Reg part = builder.Emit(Op::kSignedToFloat, type, {parts[limb]});
    const Reg weight = Real(builder, type, std::ldexp(1.0, 1 - kLimbBits * (limb + 1)));
    sum = builder.Binary(Op::kFAdd, sum, builder.Binary(Op::kFMul, part, weight));
  }
  const Reg greatest = LoadExponent(builder, exponents, offset);
  const Reg scale = builder.FromWord(builder.With(Op::kShl, greatest, format.fraction_bits), type);
  const Reg finite = builder.Binary(Op::kFMul, sum, scale);
  return builder.Select(builder.With(Op::kEq, greatest, format.special), special, finite);
}

}  // namespace

void SumExactly(Sums& sums, std::vector<Target>& targets) {
  struct Tables {
    int exponents;
    int limbs;
  };
  Draft& main = sums.main;
  std::map<Reg, Tables> tables;  // By a term's name.
  for (Target& target : targets) {
    if (target.terms.empty()) continue;
    const std::int64_t size = main.ParameterOf(target.object).element_size;
    const auto add_table = [&](std::int64_t bytes, std::int64_t alignment) {
      return main.AddStream(ParameterKind::kScatter, bytes, alignment,
                            AddTemporary(sums.derivative, {bytes, target.parameter, 0}));
    };
    const Tables own{add_table(size, 4), add_table(kSpread * size, 8)};
    for (const Term& term : std::exchange(target.terms, {})) tables.emplace(term.Name(), own);
    Builder builder(main.kernel, target.collector);
    for (const auto [member, type] : sums.question.roles[target.parameter].active) {
      const Reg offset = OwnOffset(builder, target.object, member);
      builder.Atomic(Combiner::kAdd, target.object, offset,
                     SumOfLimbs(builder, own.exponents, own.limbs, offset, type));
    }
  }
  if (tables.empty()) return;

  const auto is_term = [&](const Instruction& one) {
    return one.op == Op::kAtomic && tables.contains(one.Result());
  };
  const auto replace = [&](Kernel& kernel,
                           const std::function<void(Builder&, Tables, Reg offset, Reg term)>& emit) {
    Expand(kernel, [&](Builder& builder, const Instruction& atomic, Reg&) {
      if (!is_term(atomic)) return false;
      const Reg term = atomic.operands[1];
      builder.When(builder.Binary(Op::kFNe, term, builder.Const(kernel.TypeOf(term), 0)),
                   [&] { emit(builder, tables.at(atomic.Result()), atomic.operands[0], term); });
      return true;
    });
  };
  Draft first = Only(main, is_term);
  replace(first.kernel, [](Builder& builder, Tables own, Reg offset, Reg term) {
    builder.Atomic(Combiner::kUMax, own.exponents, offset,
                   builder.Resize(ExponentOf(builder, term), Type::kI32, false));
  });
  sums.derivative.passes.push_back(Finish(std::move(first)));
  sums.derivative.must_repeat = true;
  replace(main.kernel, [](Builder& builder, Tables own, Reg offset, Reg term) {
    AddToLimbs(builder, own.exponents, own.limbs, offset, term);
  });
}

}  // namespace pbricks::ir::derivatives

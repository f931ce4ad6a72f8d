#include "tests/codegen/random/values.hpp"

#include <algorithm>
#include <cmath>

#include "ir/evaluate.hpp"

namespace pbricks::test {

using ir::Op;
using ir::Reg;
using ir::Type;

ir::Bits RandomBits(Random& random, Type type) {
  if (IsFloat(type)) {
    if (random.Percent(96))
      return FromDouble(type,
                        static_cast<double>(random.Between(-4000, 4000)) / random.Pick({1, 8, 77, 1001}));
    const double tiny = ToDouble(type, random.Between(1, 999));
    return FromDouble(
        type, random.Pick({0.0, -0.0, 0.5, -2.5, 1e30, -1e300, HUGE_VAL, -HUGE_VAL, std::nan(""), tiny}));
  }
  const ir::Bits sign = ir::Bits{1} << (BitWidth(type) - 1);
  if (random.Percent(10))
    return Truncate(random.Pick({sign, sign - 1, ~ir::Bits{0}, ir::Bits{0}, ir::Bits{1}}), type);
  return Truncate(random.Percent(50) ? random.Next() : random.Between(-20, 40), type);
}

Values::Values(Trial& trial, ir::Builder& builder, Random& random)
    : trial_(trial), builder_(builder), random_(random) {
  for (int count = random.Pick({1, 2, 3, 7}); count > 0; --count) {
    types_.push_back(random.Percent(40) ? random.Pick({Type::kI32, Type::kF32})
                                        : static_cast<Type>(random.Between(1, 7)));
  }
}

void Values::Scoped(const std::function<void()>& body) {
  const std::size_t values = pool_.size();
  const std::size_t indices = indices_.size();
  body();
  pool_.resize(values);
  indices_.resize(indices);
}

Reg Values::Add(Reg reg) {
  trial_.arbitrary.insert(reg);
  return pool_.emplace_back(reg);
}

void Values::AddIndex(const Index& index) {
  indices_.push_back(index);
  pool_.push_back(index.reg);
}

Reg Values::Recent() {
  const auto size = std::ssize(pool_);
  return pool_[size - 1 - random_.Below(random_.Percent(60) ? std::min<std::int64_t>(size, 3) : size)];
}

Reg Values::Constant(Type type) {
  return builder_.Const(type, static_cast<std::int64_t>(RandomBits(random_, type)));
}
Reg Values::Float(Type type, double value) {
  return builder_.Const(type, static_cast<std::int64_t>(FromDouble(type, value)));
}

Reg Values::Pick(Type type) {
  if (pool_.empty() || random_.Percent(8)) return Constant(type);
  const Reg first = Recent();
  const Reg second = Recent();
  return Convert(builder_.TypeOf(second) == type ? second : first, type);
}

ir::Regs Values::Pick(const std::vector<Type>& types) {
  ir::Regs regs;
  for (const Type type : types) regs.push_back(Pick(type));
  return regs;
}

Reg Values::Digest(Type type) {
  Reg digest = Pick(type);
  for (std::size_t back = 1; back <= std::min<std::size_t>(pool_.size(), 3); ++back) {
    digest = builder_.Binary(IsFloat(type) ? Op::kFSub : Op::kSub, Convert(pool_[pool_.size() - back], type),
                             digest);
  }
  trial_.arbitrary.insert(digest);
  return digest;
}

Reg Values::WithoutNan(Reg value) {
  const Reg is_nan = builder_.Binary(Op::kFNe, value, value);
  return builder_.Select(is_nan, Float(builder_.TypeOf(value), 1.5), value);
}

Reg Values::ToInteger(Reg value, Type type) {
  const Type from = builder_.TypeOf(value);
  if (random_.Percent(40)) {
    return Convert(builder_.Emit(Op::kBitcast, ir::IntegerOfBytes(ByteWidth(from)), {WithoutNan(value)}),
                   type);
  }
  const bool is_signed = random_.Percent(50);
  const double limit =
      std::min(std::ldexp(is_signed ? 0.375 : 0.75, BitWidth(type)), from == Type::kF16 ? 6e4 : HUGE_VAL);
  const Reg above = builder_.Binary(Op::kFMax, value, Float(from, is_signed ? -limit : 0));
  const Reg clamped = builder_.Binary(Op::kFMin, above, Float(from, limit));
  return builder_.Emit(is_signed ? Op::kFloatToSigned : Op::kFloatToUnsigned, type, {clamped});
}

Reg Values::Convert(Reg value, Type type) {
  const Type from = builder_.TypeOf(value);
  if (from == type) return value;
  if (type == Type::kBool) {
    const Op op =
        IsFloat(from) ? random_.Pick({Op::kFLt, Op::kFLe}) : random_.Pick({Op::kSLt, Op::kULe, Op::kNe});
    return builder_.Binary(op, value, Constant(from));
  }
  if (!IsFloat(type))
    return IsFloat(from) ? ToInteger(value, type) : builder_.Resize(value, type, random_.Percent(50));
  if (IsFloat(from)) return builder_.Emit(Op::kFloatToFloat, type, {value});
  if (from == Type::kBool) value = builder_.Resize(value, Type::kI32, true);
  if (BitWidth(from) == BitWidth(type) && random_.Percent(15))
    return WithoutNan(builder_.Emit(Op::kBitcast, type, {value}));
  return builder_.Emit(random_.Percent(75) ? Op::kSignedToFloat : Op::kUnsignedToFloat, type, {value});
}

Reg Values::Condition() {
  const auto compare = [&](Reg left, Reg right) {
    const Op op = IsFloat(builder_.TypeOf(left))
                      ? random_.Pick({Op::kFLt, Op::kFLe, Op::kFLt, Op::kFEq, Op::kFNe})
                      : random_.Pick({Op::kSLt, Op::kSLe, Op::kULt, Op::kULe, Op::kEq, Op::kNe});
    return random_.Percent(50) ? builder_.Binary(op, left, right) : builder_.Binary(op, right, left);
  };
  Reg condition = ir::kNoReg;
  const int kind = random_.Below(10);
  if (kind < 3) {
    const Index index = AnyIndex();
    condition =
        compare(index.reg, random_.Percent(30) ? AnyIndex().reg
                                               : builder_.I32(random_.Between(index.low, index.high + 1)));
  } else if (kind < 5) {
    condition = builder_.With(Op::kEq, Small(Type::kI32, random_.Pick({1, 3})), 0);
  } else if (kind < 8) {
    const Type type = AnyType();
    const ir::Regs sides = Pick({type, type});
    condition = compare(sides[0], sides[1]);
  } else if (kind < 9) {
    const Reg left = Condition();
    const Reg right = random_.Percent(70) ? Condition() : builder_.Bool(true);
    condition = builder_.Binary(random_.Pick({Op::kAnd, Op::kOr, Op::kXor}), left, right);
  } else {
    return Pick(Type::kBool);
  }
  trial_.arbitrary.insert(condition);
  return condition;
}

Reg Values::Division(Op op, Reg dividend) {
  const Type type = builder_.TypeOf(dividend);
  if (random_.Percent(50)) return builder_.With(op, dividend, random_.Pick({1, 2, 3, 7, 8, 10, 100, -2, -5}));
  const Reg divisor = Pick(type);
  const Reg is_zero_or_minus_one = builder_.With(Op::kULe, builder_.With(Op::kAdd, divisor, 1), 1);
  // Behind a branch, the idle lanes hold the divisors that trap.
  return builder_.If(
      is_zero_or_minus_one, {type}, [&](ir::Label label) { builder_.Break(label, {dividend}); },
      [&](ir::Label label) { builder_.Break(label, {builder_.Binary(op, dividend, divisor)}); })[0];
}

Reg Values::OnIntegers(Type type) {
  const Reg left = Pick(type);
  const int kind = random_.Below(20);
  if (kind < 1)
    return builder_.Emit(random_.Pick({Op::kPopCount, Op::kLeadingZeros, Op::kTrailingZeros}), type, {left});
  if (kind < 3) return Division(random_.Pick({Op::kSDiv, Op::kUDiv, Op::kSRem, Op::kURem}), left);
  if (kind < 6) {
    const Reg amount = random_.Percent(60) ? builder_.Const(type, random_.Below(BitWidth(type)))
                                           : Small(type, BitWidth(type) - 1);
    return builder_.Binary(random_.Pick({Op::kShl, Op::kLShr, Op::kAShr}), left, amount);
  }
  const Reg right = random_.Percent(30) ? Constant(type) : Pick(type);
  const Op op = kind < 14 ? random_.Pick({Op::kAdd, Op::kAdd, Op::kSub, Op::kMul})
                          : random_.Pick({Op::kAnd, Op::kOr, Op::kXor, Op::kSMin, Op::kSMax, Op::kUMin,
                                          Op::kUMax, Op::kUMulHigh});
  return builder_.Binary(op, left, right);
}

Reg Values::OnFloats(Type type) {
  const Reg left = Pick(type);
  const int kind = random_.Below(20);
  if (kind < 4) {
    const Op op = random_.Pick({Op::kFNeg, Op::kFAbs, Op::kSqrt, Op::kFloor, Op::kCeil, Op::kRoundToZero,
                                Op::kRoundAway, Op::kRoundEven});
    return builder_.Emit(op, type, {left});
  }
  const Reg right = Pick(type);
  if (kind < 5) return builder_.Binary(Op::kCopySign, left, WithoutNan(right));
  if (kind < 6) return builder_.Emit(Op::kFma, type, {left, right, Pick(type)});
  if (kind < 7) {
    // Either zero may be the lesser, until adding +0 makes them one.
    const Reg extreme = builder_.Binary(random_.Pick({Op::kFMin, Op::kFMax}), left, right);
    return builder_.Binary(Op::kFAdd, extreme, Float(type, 0));
  }
  if (kind < 8 && type != Type::kF16 && random_.Percent(30)) {
    // The only math functions that are exact.
    const auto function = random_.Pick({ir::MathFunction::kFmod, ir::MathFunction::kRemainder});
    const Reg call = builder_.Emit(Op::kMath2, type, {left, right}, static_cast<std::int64_t>(function));
    if (function == ir::MathFunction::kFmod) return call;
    // What LLVM leaves of two nested branches around a call.
    const Reg is_positive = builder_.Binary(Op::kFLt, Float(type, 0), left);
    const Reg inner = builder_.Select(is_positive, call, right);
    const Reg is_less = builder_.Binary(Op::kFLt, left, right);
    const Reg first = builder_.Select(is_less, left, inner);
    const Reg second = builder_.Select(is_less, right, builder_.Binary(Op::kFMul, inner, left));
    return builder_.Binary(Op::kFSub, first, second);
  }
  return builder_.Binary(random_.Pick({Op::kFAdd, Op::kFAdd, Op::kFSub, Op::kFMul, Op::kFDiv}), left, right);
}

void Values::Compute() {
  const Type type = AnyType();
  const int kind = random_.Below(20);
  if (kind < 1) {
    pool_.push_back(Condition());
  } else if (kind < 2) {
    AddIndex(AnyIndex());
  } else if (kind < 4) {
    Add(builder_.Emit(Op::kSelect, type, {Condition(), Pick(type), Pick(type)}));
  } else {
    Add(IsFloat(type) ? OnFloats(type) : OnIntegers(type));
  }
}

Reg Values::Small(Type type, std::int64_t mask) {
  const Reg small = builder_.With(Op::kAnd, Pick(IsFloat(type) ? Type::kI32 : type), mask);
  return IsFloat(type) ? builder_.Emit(Op::kSignedToFloat, type, {small}) : small;
}

Reg Values::NoWrap(Op op, Reg left, Reg right) {
  const Reg result = trial_.kernel.NewRegister(builder_.TypeOf(left));
  builder_.Append(
      {.op = op, .no_signed_wrap = random_.Percent(85), .results = {result}, .operands = {left, right}});
  return result;
}

Values::Index Values::IndexFor(int role, std::int64_t slack) {
  const auto found = std::find_if(indices_.rbegin(), indices_.rend(),
                                  [&](const Index& index) { return index.role == role; });
  if (found == indices_.rend()) return AnyIndex();
  const std::int64_t addend = random_.Between(0, slack);
  return {NoWrap(Op::kAdd, found->reg, builder_.I32(addend)), found->low + addend, found->high + addend};
}

Values::Index Values::AnyIndex() {
  constexpr std::int64_t kLargestTerm = 1 << 24;
  if (indices_.empty() || random_.Percent(12)) {
    const std::int64_t mask = random_.Pick({3, 15, 255});
    return {Small(Type::kI32, mask), 0, mask};
  }
  Index index = random_.Percent(30) ? indices_.back() : random_.Pick(indices_);
  if (std::max(-index.low, index.high) > kLargestTerm) return index;
  if (random_.Percent(20)) {
    const std::int64_t factor = random_.Pick({2, 3, 4, 16, -1});
    const auto [low, high] = std::minmax({index.low * factor, index.high * factor});
    index = {NoWrap(Op::kMul, index.reg, builder_.I32(factor)), low, high};
  }
  if (random_.Percent(25)) {
    const Index other = random_.Pick(indices_);
    index =
        random_.Percent(70)
            ? Index{NoWrap(Op::kAdd, index.reg, other.reg), index.low + other.low, index.high + other.high}
            : Index{NoWrap(Op::kSub, index.reg, other.reg), index.low - other.high, index.high - other.low};
  }
  if (random_.Percent(30)) {
    const std::int64_t addend = random_.Between(-3, 3);
    index = {NoWrap(Op::kAdd, index.reg, builder_.I32(addend)), index.low + addend, index.high + addend};
  }
  if (random_.Percent(8)) {
    const std::int64_t divisor = random_.Pick({2, 3, 8});
    index = {builder_.With(Op::kSDiv, index.reg, divisor), index.low / divisor, index.high / divisor};
  }
  return index;
}

}  // namespace pbricks::test

// Up to 128 bits this is long division in digits of 32 bits, Knuth's algorithm D, without branches. With the
// divisor shifted until its top bit is set, a digit that is guessed from the divisor's first digit is at most
// 2 too large. A divisor of more than one word leaves a quotient of one word, which its top 64 bits give to
// within 1. LLVM's own expansion, which serves wider integers, takes a trip for each bit.
#include "frontend/wide_division.hpp"

#include <llvm/Transforms/Utils/IntegerDivision.h>

#include "frontend/builtins.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

class Divider {
 public:
  explicit Divider(Builder& builder) : b_(builder) {}

  /// Of unsigned numbers of 128 bits.
  Value* Quotient(Value* dividend, Value* divisor) {
    Value* is_long = b_.CreateIsNotNull(High(divisor));
    Value* shift = LeadingZeros(b_.CreateOr(High(divisor), 1));
    Value* word = b_.CreateSelect(is_long, High(b_.CreateShl(divisor, Widen(shift))), Low(divisor));
    Value* upper = b_.CreateUDiv(High(dividend), word);
    Value* rest = b_.CreateSub(dividend, Join(b_.CreateMul(upper, word), b_.getInt64(0)));
    Value* lower = WordQuotient(b_.CreateSelect(is_long, b_.CreateLShr(dividend, 1), rest), word);

    Value* guess = b_.CreateLShr(lower, b_.CreateSub(b_.getInt64(63), shift));
    guess = Widen(b_.CreateSub(guess, b_.CreateZExt(b_.CreateIsNotNull(guess), b_.getInt64Ty())));
    Value* is_short_by_one = b_.CreateICmpUGE(b_.CreateSub(dividend, b_.CreateMul(guess, divisor)), divisor);
    return b_.CreateSelect(is_long, b_.CreateAdd(guess, Widen(is_short_by_one)), Join(upper, lower));
  }

 private:
  Value* Widen(Value* value) { return b_.CreateZExt(value, b_.getInt128Ty()); }
  Value* Low(Value* wide) { return b_.CreateTrunc(wide, b_.getInt64Ty()); }
  Value* High(Value* wide) { return Low(b_.CreateLShr(wide, 64)); }
  Value* Join(Value* high, Value* low) { return b_.CreateOr(b_.CreateShl(Widen(high), 64), Widen(low)); }
  Value* Append(Value* digits, Value* digit) { return b_.CreateOr(b_.CreateShl(digits, 32), digit); }
  Value* LeadingZeros(Value* word) { return b_.CreateBinaryIntrinsic(Intrinsic::ctlz, word, b_.getFalse()); }

  /// The dividend's high word must be below the divisor.
  Value* WordQuotient(Value* dividend, Value* divisor) {
    Value* shift = LeadingZeros(divisor);
    divisor = b_.CreateShl(divisor, shift);
    dividend = b_.CreateShl(dividend, Widen(shift));
    Value* third = b_.CreateLShr(Low(dividend), 32);
    Value* first = Digit(High(dividend), third, divisor);
    Value* rest = Append(High(dividend), third);
    rest = b_.CreateSub(rest, b_.CreateMul(first, divisor));
    return Append(first, Digit(rest, b_.CreateAnd(Low(dividend), UINT32_MAX), divisor));
  }

  /// The quotient of two digits and the next by a divisor whose top bit is set.
  Value* Digit(Value* digits, Value* next, Value* divisor) {
    Value* top = b_.CreateLShr(divisor, 32);
    Value* bottom = b_.CreateAnd(divisor, UINT32_MAX);
    Value* guess = b_.CreateUDiv(digits, top);
    for (int correction = 0; correction < 2; ++correction) {
      Value* rest = b_.CreateSub(digits, b_.CreateMul(guess, top));
      Value* needed = b_.CreateMul(guess, bottom);
      Value* exceeds = b_.CreateICmpUGT(needed, Append(rest, next));
      exceeds = b_.CreateAnd(exceeds, b_.CreateICmpULE(rest, b_.getInt64(UINT32_MAX)));
      guess = b_.CreateSub(guess, b_.CreateZExt(exceeds, b_.getInt64Ty()));
    }
    return guess;
  }

  Builder& b_;
};

Value* Expand(BinaryOperator& division, bool is_quotient) {
  Builder builder(&division);
  const bool is_signed =
      division.getOpcode() == Instruction::SDiv || division.getOpcode() == Instruction::SRem;
  Value* dividend = builder.CreateIntCast(division.getOperand(0), builder.getInt128Ty(), is_signed);
  Value* divisor = builder.CreateIntCast(division.getOperand(1), builder.getInt128Ty(), is_signed);
  const auto negated_if = [&](Value* sign, Value* value) {
    if (!is_signed) return value;
    Value* is_negative = builder.CreateIsNeg(sign);
    return builder.CreateSelect(is_negative, builder.CreateNeg(value), value);
  };
  Value* magnitude = negated_if(dividend, dividend);
  Value* quotient = Divider(builder).Quotient(magnitude, negated_if(divisor, divisor));
  quotient = negated_if(builder.CreateXor(dividend, divisor), quotient);
  Value* result = is_quotient ? quotient : builder.CreateSub(dividend, builder.CreateMul(quotient, divisor));
  return builder.CreateTrunc(result, division.getType());
}

}  // namespace

void ExpandWideDivisions(Function& function) {
  for (BinaryOperator* division : All<BinaryOperator>(function)) {
    if (!division->isIntDivRem() || division->getType()->getScalarSizeInBits() <= 64) continue;
    const bool is_quotient =
        division->getOpcode() == Instruction::SDiv || division->getOpcode() == Instruction::UDiv;
    if (division->getType()->getScalarSizeInBits() <= 128) {
      Replace(*division, Expand(*division, is_quotient));
    } else {
      is_quotient ? expandDivision(division) : expandRemainder(division);
    }
  }
}

}  // namespace pbricks::frontend

#include "codegen/lower/wide_reductions.hpp"

namespace pbricks::codegen {
namespace {

using ir::Combiner;
using ir::Op;
using ir::Reg;

struct Wide {
  Reg low;
  Reg high;
};

bool IsMinimum(Combiner combiner) { return combiner == Combiner::kMin || combiner == Combiner::kUMin; }

Wide Combine(ir::Builder& builder, Combiner combiner, Wide a, Wide b) {
  if (combiner == Combiner::kAdd) {
    const Reg low = builder.Add(a.low, b.low);
    const Reg carry = builder.Resize(builder.Binary(Op::kULt, low, a.low), ir::Type::kI64, false);
    return {low, builder.Add(builder.Add(a.high, b.high), carry)};
  }
  if (combiner == Combiner::kMul) {
    const Reg first = builder.Mul(a.low, b.high);
    const Reg crossed = builder.Add(first, builder.Mul(a.high, b.low));
    return {builder.Mul(a.low, b.low), builder.Add(crossed, builder.Binary(Op::kUMulHigh, a.low, b.low))};
  }
  const bool is_signed = combiner == Combiner::kMin || combiner == Combiner::kMax;
  const Reg by_low = builder.Binary(Op::kULt, a.low, b.low);
  const Reg by_high = builder.Binary(is_signed ? Op::kSLt : Op::kULt, a.high, b.high);
  const Reg is_less = builder.Select(builder.Binary(Op::kEq, a.high, b.high), by_low, by_high);
  if (!IsMinimum(combiner)) std::swap(a, b);
  return {builder.Select(is_less, a.low, b.low), builder.Select(is_less, a.high, b.high)};
}

void Store(ir::Builder& builder, int object, Wide value) {
  builder.Store(object, builder.I64(0), value.low);
  builder.Store(object, builder.I64(8), value.high);
}

}  // namespace

void StartWide(ir::Builder& builder, Combiner combiner, int object) {
  const auto word = static_cast<std::int64_t>(ir::Identity(combiner, ir::Type::kI64));
  const bool is_arithmetic = combiner <= Combiner::kMul;
  const std::int64_t low = is_arithmetic ? word : IsMinimum(combiner) ? -1 : 0;
  Store(builder, object, {builder.I64(low), builder.I64(is_arithmetic ? 0 : word)});
}

void AccumulateWide(ir::Builder& builder, const ir::Instruction& reduce, int object) {
  const Wide running{builder.Load(ir::Type::kI64, object, builder.I64(0)),
                     builder.Load(ir::Type::kI64, object, builder.I64(8))};
  Store(builder, object,
        Combine(builder, static_cast<Combiner>(reduce.b), running, {reduce.operands[0], reduce.operands[1]}));
}

}  // namespace pbricks::codegen

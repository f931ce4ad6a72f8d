#include "codegen/lower/reports.hpp"

#include "codegen/lower/interface.hpp"

namespace pbricks::codegen {

using ir::Op;
using ir::Reg;

void RecordFault(Program& program, ir::Builder& builder, Reg index, Reg site, Reg value) {
  constexpr int kBits = Status::kPayloadBits;
  const int status = BufferObject(program, Argument::Kind::kStatus);
  const Reg element = builder.Sub(index, DispatchWord(program, builder, Dispatch::kFirstIndex));
  const Reg key = builder.With(Op::kShl, element, kBits);
  const Reg wide_site = builder.ToWord(site);
  // When most elements fault, nearly all find a lower one recorded and skip the contended atomics.
  const Reg is_lowest = builder.Binary(Op::kULe, key, builder.Load(ir::Type::kI64, status, builder.I64(0)));
  const auto record = [&](Reg word) {
    const Reg shift =
        builder.With(Op::kMul, builder.With(Op::kAnd, builder.With(Op::kAdd, word, -1), 3), kBits);
    const Reg part = builder.Binary(Op::kLShr, value, builder.With(Op::kAnd, shift, 63));
    const Reg payload = builder.With(
        Op::kAnd, builder.Select(builder.With(Op::kEq, word, 0), wide_site, part), (1 << kBits) - 1);
    builder.Atomic(ir::Combiner::kUMin, status, builder.With(Op::kMul, word, 8),
                   builder.Binary(Op::kOr, key, payload));
  };
  // A loop keeps this cold code small.
  builder.When(is_lowest, [&] { builder.For(builder.I64(0), builder.I64(4), builder.I64(1), record); });
}

void RecordPrint(Program& program, ir::Builder& builder, const ir::Instruction& print, Reg index) {
  const int buffer = BufferObject(program, Argument::Kind::kPrints);
  const auto count = static_cast<std::int64_t>(print.operands.size());
  ir::Regs words{builder.I64(print.a | count << 32), index};
  for (const Reg operand : print.operands) words.push_back(builder.ToWord(operand));
  const Reg used = builder.Atomic(ir::Combiner::kAdd, buffer, builder.I64(0), builder.I64(count + 2));
  const auto store = [&](std::int64_t word, Reg value) {
    builder.Store(buffer, builder.With(Op::kMul, builder.With(Op::kAdd, used, 1 + word), 8), value);
  };
  builder.Either(
      builder.With(Op::kULt, used, kPrintWords - count - 2),
      [&] {
        for (std::int64_t word = 0; word < count + 2; ++word) store(word, words[word]);
      },
      [&] {
        builder.When(builder.With(Op::kULt, used, kPrintWords - 1), [&] { store(0, builder.I64(-1)); });
      });
}

}  // namespace pbricks::codegen

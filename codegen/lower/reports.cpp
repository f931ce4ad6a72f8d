#include "codegen/lower/reports.hpp"

#include "codegen/lower/interface.hpp"

namespace pbricks::codegen {

using ir::Op;
using ir::Reg;

void RecordFault(Program& program, ir::Builder& builder, Reg index, Reg site, Reg value) {
  const bool is_wide = program.target.has_int64_atomics;
  const ir::Type type = is_wide ? ir::Type::kI64 : ir::Type::kI32;
  const int bits = is_wide ? Status::kPayloadBits : Status::kNarrowPayloadBits;
  const int site_words = Status::kPayloadBits / bits;
  const int status = BufferObject(program, Argument::Kind::kStatus);
  const Reg element = builder.Sub(index, DispatchWord(program, builder, Dispatch::kFirstIndex));
  const Reg key = builder.With(Op::kShl, builder.Resize(element, type, false), bits);
  const Reg wide_site = builder.ToWord(site);
  // When most elements fault, nearly all find a lower one recorded and skip the contended atomics.
  const Reg is_lowest = builder.Binary(Op::kULe, key, builder.Load(type, status, builder.I64(0)));
  const auto record = [&](Reg word) {
    const Reg of_site = builder.With(Op::kULt, word, site_words);
    const Reg shift =
        builder.With(Op::kMul, builder.Select(of_site, word, builder.With(Op::kSub, word, site_words)), bits);
    const Reg part = builder.Binary(Op::kLShr, builder.Select(of_site, wide_site, value), shift);
    const Reg payload = builder.With(Op::kAnd, builder.Resize(part, type, false), (1 << bits) - 1);
    builder.Atomic(ir::Combiner::kUMin, status, builder.With(Op::kMul, word, ByteWidth(type)),
                   builder.Binary(Op::kOr, key, payload));
  };
  // A loop keeps this cold code small.
  builder.When(is_lowest, [&] {
    builder.For(builder.I64(0), builder.I64(is_wide ? 4 : Status::kNarrowWords), builder.I64(1), record);
    if (program.target.reaches_pinned_memory)
      builder.Store(BufferObject(program, Argument::Kind::kAlarm), builder.I64(0),
                    builder.Const(ir::Type::kI8, 1));
  });
}

void RecordPrint(Program& program, ir::Builder& builder, const ir::Instruction& print, Reg index) {
  const int buffer = BufferObject(program, Argument::Kind::kPrints);
  const auto count = static_cast<std::int64_t>(print.operands.size());
  ir::Regs words{builder.I64(print.a | count << 32), index};
  for (const Reg operand : print.operands) words.push_back(builder.ToWord(operand));
  const ir::Type counter = program.target.has_int64_atomics ? ir::Type::kI64 : ir::Type::kI32;
  const Reg used = builder.ToWord(
      builder.Atomic(ir::Combiner::kAdd, buffer, builder.I64(0), builder.Const(counter, count + 2)));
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

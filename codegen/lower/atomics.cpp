#include "codegen/lower/atomics.hpp"

#include "ir/builder.hpp"

namespace pbricks::codegen {

using ir::Combiner;
using ir::Op;
using ir::Reg;

void ExpandAtomics(ir::Kernel& kernel) {
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& atomic, Reg& replacement) {
    if (atomic.op != Op::kAtomic) return false;
    const auto combiner = static_cast<Combiner>(atomic.b);
    const ir::Type type = kernel.TypeOf(atomic.Result());
    if (combiner == Combiner::kAdd || (!ir::IsFloat(type) && combiner != Combiner::kMul)) return false;
    const ir::Type bits = ir::IntegerOfBytes(ir::ByteWidth(type));
    const auto as = [&](ir::Type to, Reg reg) {
      return type == bits ? reg : builder.Emit(Op::kBitcast, to, {reg});
    };
    const int object = static_cast<int>(atomic.a);
    const Reg offset = atomic.operands[0];
    const Reg value = atomic.operands[1];
    if (combiner >= Combiner::kAnd) {
      replacement = as(type, builder.Atomic(combiner, object, offset, as(bits, value)));
      return true;
    }
    // The first guess is zero: a failed exchange reads the slot atomically, which a load would not.
    const auto attempt = [&](ir::Label loop, const ir::Regs& guess) {
      const Reg wanted = as(bits, builder.Combine(combiner, as(type, guess[0]), value));
      const Reg found = builder.Emit(Op::kCompareExchange, bits, {offset, guess[0], wanted}, object);
      builder.When(builder.Binary(Op::kEq, found, guess[0]), [&] { builder.Break(loop, {found}); });
      builder.Continue(loop, {found});
    };
    replacement = as(type, builder.Loop({builder.Const(bits, 0)}, {bits}, attempt)[0]);
    return true;
  });
}

}  // namespace pbricks::codegen

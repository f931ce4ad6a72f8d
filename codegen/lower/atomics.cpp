#include "codegen/lower/atomics.hpp"

#include <bit>

#include "codegen/spirv_features.hpp"
#include "ir/builder.hpp"

namespace pbricks::codegen {
namespace {

using ir::Combiner;
using ir::Op;
using ir::Reg;
using ir::Type;

Reg As(ir::Builder& builder, Type type, Reg reg) {
  return builder.TypeOf(reg) == type ? reg : builder.Emit(Op::kBitcast, type, {reg});
}

/// The first guess is zero: a failed exchange reads the slot atomically, which a load would not.
/// An update that would leave what it read unchanged is done, so a maximum seldom tries twice.
Reg ByExchanges(ir::Builder& builder, const ir::Instruction& atomic) {
  const Type type = builder.TypeOf(atomic.Result());
  const Type bits = ir::IntegerOfBytes(ir::ByteWidth(type));
  const auto updated = [&](Reg old) {
    return As(builder, bits,
              builder.Combine(static_cast<Combiner>(atomic.b), As(builder, type, old), atomic.operands[1]));
  };
  const Reg zero = builder.Const(bits, 0);
  const auto attempt = [&](ir::Label loop, const ir::Regs& guess) {
    const Reg found =
        builder.Emit(Op::kCompareExchange, bits, {atomic.operands[0], guess[0], guess[1]}, atomic.a);
    const Reg next = updated(found);
    const Reg done = builder.Binary(Op::kOr, builder.Binary(Op::kEq, found, guess[0]),
                                    builder.Binary(Op::kEq, found, next));
    builder.When(done, [&] { builder.Break(loop, {found}); });
    builder.Continue(loop, {found, next});
  };
  return As(builder, type, builder.Loop({zero, updated(zero)}, {bits}, attempt)[0]);
}

/// NVIDIA's addition to a float in global memory flushes subnormals. With an addend this large, a
/// subnormal in the slot is lost to rounding anyway, and the sum cannot be one.
Reg AddWithSubnormals(ir::Builder& builder, const ir::Instruction& atomic) {
  const Reg value = atomic.operands[1];
  const Reg least = builder.Const(Type::kF32, std::bit_cast<std::uint32_t>(0x1p-100F));
  return builder.If(
      builder.Binary(Op::kFLt, builder.Emit(Op::kFAbs, Type::kF32, {value}), least), {Type::kF32},
      [&](ir::Label end) { builder.Break(end, {ByExchanges(builder, atomic)}); },
      [&](ir::Label end) {
        builder.Break(
            end, {builder.Atomic(Combiner::kAdd, static_cast<int>(atomic.a), atomic.operands[0], value)});
      })[0];
}

bool AddsAtomically(const Target& target, Type type, const ir::Object& object) {
  if (target.isa != Isa::kVulkan || !target.has_float_atomic_add) return target.has_float_atomic_add;
  // A shader's group memory is arrays of integers.
  return object.kind != ir::ObjectKind::kGroup && HasFeature(target, spirv::OfType(spirv::kAtomicAdd, type));
}

}  // namespace

void ExpandAtomics(Program& program) {
  ir::Kernel& kernel = program.kernel;
  const bool flushes = (program.target.isa == Isa::kPtx || program.target.isa == Isa::kVulkan) &&
                       program.math != MathMode::kFast;
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& atomic, Reg& replacement) {
    if (atomic.op != Op::kAtomic) return false;
    const auto combiner = static_cast<Combiner>(atomic.b);
    const Type type = kernel.TypeOf(atomic.Result());
    const int object = static_cast<int>(atomic.a);
    if (combiner == Combiner::kAdd &&
        (!ir::IsFloat(type) || AddsAtomically(program.target, type, kernel.objects[object]))) {
      if (flushes && type == Type::kF32 && kernel.objects[object].kind == ir::ObjectKind::kStream)
        replacement = AddWithSubnormals(builder, atomic);
    } else if (combiner == Combiner::kMul || (ir::IsFloat(type) && combiner < Combiner::kAnd)) {
      replacement = ByExchanges(builder, atomic);
    } else if (ir::IsFloat(type)) {
      const Reg bits = As(builder, ir::IntegerOfBytes(ir::ByteWidth(type)), atomic.operands[1]);
      replacement = As(builder, type, builder.Atomic(combiner, object, atomic.operands[0], bits));
    }
    return replacement != ir::kNoReg;
  });
}

}  // namespace pbricks::codegen

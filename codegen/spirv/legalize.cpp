#include "codegen/spirv/legalize.hpp"

#include <algorithm>

#include "codegen/spirv/halves.hpp"
#include "ir/builder.hpp"

namespace pbricks::codegen::spirv {
namespace {

using ir::Builder;
using ir::Combiner;
using ir::Instruction;
using ir::Op;
using ir::Reg;
using ir::Type;

/// Whether the instruction needs to know what values of `type` mean, and does not just move them.
bool ComputesWith(const ir::Kernel& kernel, const Instruction& instruction, Type type) {
  const Op op = instruction.op;
  const bool is_move = op == Op::kConst || op == Op::kSelect || op == Op::kBitcast;
  if (op != Op::kAtomic && (is_move || Info(op).effect != ir::Effect::kPure)) return false;
  const auto has_type = [&](Reg reg) { return kernel.TypeOf(reg) == type; };
  return has_type(instruction.Result()) || std::ranges::any_of(instruction.operands, has_type);
}

/// Drivers treat a division that would trap as unreachable, even if its result is unused.
Reg GuardedDivision(Builder& builder, const Instruction& division) {
  const Reg dividend = division.operands[0];
  const Reg divisor = division.operands[1];
  const Type type = builder.TypeOf(divisor);
  Reg traps = builder.With(Op::kEq, divisor, 0);
  if (division.op == Op::kSDiv || division.op == Op::kSRem) {
    const auto lowest = static_cast<std::int64_t>(ir::Identity(Combiner::kMax, type));
    const Reg is_lowest = builder.With(Op::kEq, dividend, lowest);
    traps = builder.Binary(Op::kOr, traps, builder.And(is_lowest, builder.With(Op::kEq, divisor, -1)));
  }
  return builder.Binary(division.op, dividend, builder.Select(traps, builder.Const(type, 1), divisor));
}

Reg PrivateAtomic(Builder& builder, const Instruction& atomic) {
  const auto object = static_cast<int>(atomic.a);
  const Reg offset = atomic.operands[0];
  const Reg value = atomic.operands.back();
  const Reg old = builder.Load(builder.TypeOf(value), object, offset);
  builder.Store(object, offset,
                atomic.op == Op::kAtomic
                    ? builder.Combine(static_cast<Combiner>(atomic.b), old, value)
                    : builder.Select(builder.Binary(Op::kEq, old, atomic.operands[1]), value, old));
  return old;
}

Reg LegalAtomic(Builder& builder, const Instruction& atomic, const Target& target) {
  if (builder.GetKernel().objects[atomic.a].kind == ir::ObjectKind::kPrivate)
    return PrivateAtomic(builder, atomic);
  const Type type = builder.TypeOf(atomic.Result());
  if (BitWidth(type) == 64 && !target.has_int64_atomics) {
    throw Unsupported("the kernel needs 64-bit atomics, which the device lacks");
  }
  return ir::kNoReg;
}

/// What replaces the instruction's result, or kNoReg to keep it.
Reg Replace(Builder& builder, const Instruction& instruction, const Target& target) {
  if (!target.has_double && ComputesWith(builder.GetKernel(), instruction, Type::kF64)) {
    throw Unsupported("the kernel computes with double, which the device lacks; use float");
  }
  const ir::Regs& operands = instruction.operands;
  switch (instruction.op) {
    case Op::kShl:
    case Op::kLShr:
    case Op::kAShr: {
      const int mask = BitWidth(builder.TypeOf(operands[0])) - 1;
      return builder.Binary(instruction.op, operands[0], builder.With(Op::kAnd, operands[1], mask));
    }
    case Op::kSDiv:
    case Op::kUDiv:
    case Op::kSRem:
    case Op::kURem: return GuardedDivision(builder, instruction);
    case Op::kZExt:
    case Op::kSExt: {
      if (builder.TypeOf(operands[0]) != Type::kBool) return ir::kNoReg;
      const Type type = builder.TypeOf(instruction.Result());
      const Reg yes = builder.Const(type, instruction.op == Op::kZExt ? 1 : -1);
      return builder.Select(operands[0], yes, builder.Const(type, 0));
    }
    case Op::kAtomic:
    case Op::kCompareExchange: return LegalAtomic(builder, instruction, target);
    default: return ir::kNoReg;
  }
}

}  // namespace

void ExpandHalves(ir::Kernel& kernel, const Target& target) {
  ir::Expand(kernel, [&](Builder& builder, const Instruction& instruction, Reg& replacement) {
    if (ComputesWith(kernel, instruction, Type::kF16))
      replacement = ThroughFloats(builder, instruction, target.has_half);
    return replacement != ir::kNoReg;
  });
}

bool UsesSubGroups(const ir::Kernel& kernel) {
  return ir::Contains(kernel.body, [](const Instruction& one) {
    return one.op == Op::kLane || one.op == Op::kShuffle || one.op == Op::kBallot;
  });
}

void Legalize(ir::Kernel& kernel, const Target& target) {
  ExpandHalves(kernel, target);
  ir::Expand(kernel, [&](Builder& builder, const Instruction& instruction, Reg& replacement) {
    replacement = Replace(builder, instruction, target);
    return replacement != ir::kNoReg;
  });
}

}  // namespace pbricks::codegen::spirv

#pragma once

#include <array>
#include <optional>
#include <vector>

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// The instruction behind a register, without its regions.
struct Definition {
  Op op = Op::kBlock;  ///< Also for a loop's parameter, and any register that is not known.
  bool no_signed_wrap = false;
  std::int64_t a = 0;
  std::array<Reg, 3> operands{kNoReg, kNoReg, kNoReg};
  int order = 0;  ///< Rises through the program's text.
};

/// Looks up definitions. It holds copies, so it survives a rebuilding of the body.
class Definitions {
 public:
  explicit Definitions(const Kernel& kernel) : kernel_(&kernel) {
    Walk(kernel.body, [this](const Instruction& instruction) { Add(instruction); });
  }
  /// Starts empty, for a pass that adds instructions as it goes.
  Definitions(const Kernel& kernel, std::size_t reserve) : kernel_(&kernel) { table_.reserve(reserve); }

  void Add(const Instruction& instruction) {
    table_.resize(kernel_->registers.size());
    ++order_;
    for (const Reg parameter : instruction.parameters) table_[parameter].order = order_;
    for (const Reg result : instruction.results) table_[result].order = order_;
    if (instruction.results.size() != 1 || !instruction.regions.empty()) return;
    Definition& definition = table_[instruction.Result()];
    definition.op = instruction.op;
    definition.no_signed_wrap = instruction.no_signed_wrap;
    definition.a = instruction.a;
    for (std::size_t i = 0; i < instruction.operands.size(); ++i)
      definition.operands[i] = instruction.operands[i];
  }

  Definition operator[](Reg reg) const { return reg < table_.size() ? table_[reg] : Definition{}; }

  /// The value of a constant. An integer is sign-extended, and a bool is 0 or 1.
  std::optional<std::int64_t> Constant(Reg reg) const {
    if (reg >= table_.size() || table_[reg].op != Op::kConst) return std::nullopt;
    const Type type = kernel_->TypeOf(reg);
    return IsInteger(type) ? SignExtend(table_[reg].a, type) : table_[reg].a;
  }

 private:
  const Kernel* kernel_;
  std::vector<Definition> table_;
  int order_ = 0;
};

inline bool IsAccess(const Instruction& instruction) { return Info(instruction.op).a == Immediate::kObject; }
inline bool IsBranch(const Instruction& instruction) {
  return instruction.op == Op::kBreak || instruction.op == Op::kContinue;
}
inline bool IsTerminator(const Instruction& instruction) {
  return Info(instruction.op).effect == Effect::kTerminator;
}
inline bool CanFault(const Instruction& instruction) {
  return instruction.op == Op::kCheck || instruction.op == Op::kFault;
}

inline bool Reduces(const Instruction& instruction) {
  return instruction.op == Op::kReduce || instruction.op == Op::kWideReduce;
}

/// LLVM takes a division as proof that its divisor is not zero, so none may pass a check.
inline bool Divides(const Instruction& instruction) {
  return instruction.op >= Op::kSDiv && instruction.op <= Op::kURem;
}

/// The type that a load, store or atomic moves.
inline Type AccessType(const Kernel& kernel, const Instruction& access) {
  return kernel.TypeOf(access.op == Op::kLoad ? access.Result() : access.operands.back());
}

/// True if each element, or each worker, has its own copy.
inline bool IsPrivate(const Object& object) {
  return object.kind == ObjectKind::kPrivate || object.kind == ObjectKind::kStack ||
         object.kind == ObjectKind::kAccumulator;
}

/// True if the kernel sees the same bytes there throughout a launch.
inline bool IsReadOnly(const Kernel& kernel, const Object& object) {
  if (object.kind != ObjectKind::kStream)
    return object.kind == ObjectKind::kHost || object.kind == ObjectKind::kConstant;
  const ParameterKind kind = kernel.parameters[object.parameter].kind;
  return kind == ParameterKind::kInput || kind == ParameterKind::kGather;
}

inline bool Uses(const Region& region, Op op) {
  return Contains(region, [op](const Instruction& instruction) { return instruction.op == op; });
}

inline std::int64_t CountInstructions(const Region& region) {
  std::int64_t count = 0;
  Walk(region, [&](const Instruction&) { ++count; });
  return count;
}

}  // namespace pbricks::ir

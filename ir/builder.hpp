#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/kernel.hpp"

namespace pbricks::ir {

using Regs = std::vector<Reg>;

/// Appends instructions to a region. It folds nothing: Simplify does.
class Builder {
 public:
  Builder(Kernel& kernel, Region& region) : kernel_(&kernel), region_(&region) {}

  Kernel& GetKernel() const { return *kernel_; }
  Type TypeOf(Reg reg) const { return kernel_->TypeOf(reg); }

  void Append(Instruction instruction) { region_->push_back(std::move(instruction)); }
  void Append(Region instructions);
  /// An instruction with one result.
  Reg Emit(Op op, Type type, Regs operands = {}, std::int64_t a = 0, std::int64_t b = 0);
  /// An instruction with none.
  void Do(Op op, Regs operands = {}, std::int64_t a = 0, std::int64_t b = 0);

  Reg Const(Type type, std::int64_t bits);
  Reg I64(std::int64_t value) { return Const(Type::kI64, value); }
  Reg I32(std::int64_t value) { return Const(Type::kI32, value); }
  Reg Bool(bool value) { return Const(Type::kBool, value ? 1 : 0); }

  /// The result has the operands' type, or is a bool for a comparison.
  Reg Binary(Op op, Reg left, Reg right);
  /// The same with an integer constant on the right.
  Reg With(Op op, Reg left, std::int64_t right) { return Binary(op, left, Const(TypeOf(left), right)); }
  /// The same for arithmetic that is known not to overflow.
  Reg Exactly(Op op, Reg left, Reg right);
  Reg Add(Reg left, Reg right) { return Binary(Op::kAdd, left, right); }
  Reg Sub(Reg left, Reg right) { return Binary(Op::kSub, left, right); }
  Reg Mul(Reg left, Reg right) { return Binary(Op::kMul, left, right); }
  Reg And(Reg left, Reg right) { return Binary(Op::kAnd, left, right); }
  Reg Not(Reg condition) { return With(Op::kXor, condition, 1); }
  Reg Select(Reg condition, Reg yes, Reg no) { return Emit(Op::kSelect, TypeOf(yes), {condition, yes, no}); }
  /// Truncates or extends an integer as needed.
  Reg Resize(Reg value, Type type, bool is_signed);
  /// The bits of any value in an i64, and back.
  Reg ToWord(Reg value);
  Reg FromWord(Reg word, Type type);
  Reg Extent(int parameter, Measure measure);
  /// Joins two values as Combiner describes.
  Reg Combine(Combiner combiner, Reg left, Reg right);

  /// Accesses at the type's natural alignment.
  Reg Load(Type type, int object, Reg offset) {
    return Emit(Op::kLoad, type, {offset}, object, ByteWidth(type));
  }
  void Store(int object, Reg offset, Reg value) {
    Do(Op::kStore, {offset, value}, object, ByteWidth(TypeOf(value)));
  }
  Reg Atomic(Combiner combiner, int object, Reg offset, Reg value);

  /// Each callback fills a region of the construct through this builder and must end it with a
  /// terminator.
  using Fill = std::function<void(Label)>;
  Regs Block(const std::vector<Type>& results, const Fill& body);
  Regs If(Reg condition, const std::vector<Type>& results, const Fill& then, const Fill& otherwise);
  Regs Loop(Regs initial, const std::vector<Type>& results,
            const std::function<void(Label, const Regs& parameters)>& body);
  void Break(Label label, Regs values = {}) { Do(Op::kBreak, std::move(values), label); }
  void Continue(Label label, Regs values = {}) { Do(Op::kContinue, std::move(values), label); }

  /// `if (condition) body`. The body needs no terminator.
  void When(Reg condition, const std::function<void()>& body);
  /// `if (condition) then else otherwise`, likewise.
  void Either(Reg condition, const std::function<void()>& then, const std::function<void()>& otherwise);
  /// `for (i = begin; i < end; i += step) body(i)`, signed, likewise.
  void For(Reg begin, Reg end, Reg step, const std::function<void(Reg)>& body);

 private:
  Instruction StartConstruct(Op op, Regs operands, const std::vector<Type>& results);
  void AddRegion(Instruction& construct, const Fill& fill);
  Regs Finish(Instruction construct);
  void BreakUnlessEnded(Label label);

  Kernel* kernel_;
  Region* region_;
};

/// The value that `combiner` leaves any other unchanged with.
Bits Identity(Combiner combiner, Type type);

/// Rebuilds the kernel's body. `expand` sees each instruction, after the regions in it. It returns
/// false to keep the instruction, or true having emitted what replaces it. A replacement for a
/// result goes into `replacement`.
using Expander = std::function<bool(Builder&, const Instruction&, Reg& replacement)>;
void Expand(Kernel& kernel, const Expander& expand);

/// A copy of `region` with new registers and labels for all that it defines. `renamed` maps old
/// registers to new: entries given beforehand replace uses, and the copy's definitions are added.
/// It grows as needed, and kNoReg means unchanged.
Region Clone(Kernel& kernel, std::span<const Instruction> region, Regs& renamed);

}  // namespace pbricks::ir

#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/IRBuilder.h>

#include <vector>

#include "codegen/program.hpp"
#include "ir/analysis/uniformity.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen {

/// The state of emitting one function for lanes that run together: the LLVM value of each register
/// and the mask of active lanes. A varying register is a vector; any other is lane 0's scalar.
/// GPU code has one lane, so there every register is a scalar and the mask is never consulted.
class Lanes {
 public:
  Lanes(const Program& program, llvm::Function& function);

  llvm::IRBuilder<>& Builder() { return builder_; }
  const Program& GetProgram() const { return program_; }
  const ir::Kernel& Kernel() const { return program_.kernel; }
  const ir::Uniformity& GetUniformity() const { return uniformity_; }
  const ir::Definitions& GetDefinitions() const { return definitions_; }
  Isa GetIsa() const { return program_.target.isa; }
  int Count() const { return count_; }

  llvm::Type* ScalarType(ir::Type type);
  llvm::Type* VectorType(llvm::Type* element) const { return llvm::FixedVectorType::get(element, count_); }
  llvm::Type* TypeOf(ir::Reg reg);

  bool IsVarying(ir::Reg reg) const { return uniformity_.IsVarying(reg); }
  /// The register as it is held.
  llvm::Value* Get(ir::Reg reg) const { return values_[reg]; }
  llvm::Value* Vector(ir::Reg reg);
  /// The register in the form that `like` is held in.
  llvm::Value* Like(ir::Reg reg, ir::Reg like) { return IsVarying(like) ? Vector(reg) : Get(reg); }
  void Set(ir::Reg reg, llvm::Value* value);
  /// 0, step, 2 * step and so on.
  llvm::Constant* Steps(llvm::Type* type, std::int64_t step) const;

  /// Code runs only while some lane is active, so uniform loads and loops are safe.
  llvm::Value* Mask() const { return mask_; }
  void SetMask(llvm::Value* mask) { mask_ = mask; }
  bool AllActive() const;
  llvm::Value* Bits(llvm::Value* mask);
  llvm::Value* Any(llvm::Value* mask) { return builder_.CreateIsNotNull(Bits(mask)); }
  llvm::Value* FirstActive();

  llvm::AllocaInst* NewSlot(llvm::Type* type);
  llvm::BasicBlock* NewBlock(const char* name);
  /// Emits both sides and continues after them. `yes` is the likelier.
  void Either(llvm::Value* condition, llvm::function_ref<void()> yes, llvm::function_ref<void()> no);
  /// A scalar loop over the active lanes. `body` gets each lane's part of `vectors`, and what it
  /// returns, if `result` is a type, makes up the vector that this returns.
  llvm::Value* ForEachActive(llvm::ArrayRef<llvm::Value*> vectors, llvm::Type* result,
                             llvm::function_ref<llvm::Value*(llvm::ArrayRef<llvm::Value*>)> body);

 private:
  const Program& program_;
  llvm::Function& function_;
  llvm::IRBuilder<> builder_;
  int count_;
  ir::Definitions definitions_;
  ir::Uniformity uniformity_;
  std::vector<llvm::Value*> values_;
  llvm::Value* mask_;
};

}  // namespace pbricks::codegen

// Writes a flattened, legal LLVM function as our IR.
#pragma once

#include <llvm/IR/Instructions.h>

#include <map>
#include <tuple>

#include "frontend/points_to.hpp"
#include "ir/builder.hpp"

namespace pbricks::frontend {

/// The registers, objects and sites made so far. A pointer with one possible object is held as an
/// offset into it, and any other as a tagged pointer.
class Emission {
 public:
  Emission(const Unit& source, PointsTo& analysis, ir::Kernel& result)
      : unit(source), points_to(analysis), kernel(result), builder(result, result.body) {}

  const Unit& unit;
  PointsTo& points_to;
  ir::Kernel& kernel;
  ir::Builder builder;
  /// The user's variables, in the order of the kGlobal parameters.
  std::vector<llvm::GlobalVariable*> globals;
  const llvm::Instruction* current = nullptr;

  ir::Type TypeOf(const llvm::Type* type) const;
  /// The value in the form that is its own.
  ir::Reg Get(llvm::Value* value);
  /// The value as an offset into `object`, or as a tagged pointer or number when that is null.
  ir::Reg GetIn(llvm::Value* value, llvm::Value* object);
  /// The value in the form that `other` has.
  ir::Reg GetLike(llvm::Value* value, llvm::Value* other) { return GetIn(value, HomeOf(other)); }
  void Bind(const llvm::Value* value, ir::Reg reg) { registers_[value] = reg; }
  /// Binds a value that was computed as a tagged pointer or number.
  void BindTagged(llvm::Value* value, ir::Reg reg);
  /// The object that the value is held as an offset into, or null.
  llvm::Value* HomeOf(llvm::Value* value) {
    return value->getType()->isPointerTy() ? points_to.Unique(value) : nullptr;
  }

  int ObjectOf(llvm::Value* object);
  /// A site without a location gets the current instruction's.
  int SiteOf(ir::Site site);
  ir::Reg Arithmetic(ir::Op op, ir::Reg left, ir::Reg right, bool no_signed_wrap);

  /// Gives up on the current instruction.
  [[noreturn]] void Refuse(std::string what, std::string remedy) const;
  [[noreturn]] void RefuseAsUnsupported() const;

 private:
  std::int64_t TagOf(llvm::Value* object);
  std::int64_t Evaluate(llvm::Constant* constant);
  void Serialize(llvm::Constant* constant, std::string& bytes, std::uint64_t offset);
  ir::Object Describe(llvm::Value* object);

  llvm::DenseMap<const llvm::Value*, ir::Reg> registers_;
  llvm::DenseMap<const llvm::Value*, int> objects_;
  std::map<std::tuple<ir::SiteKind, int, std::string, std::string, int>, int> sites_;
};

/// Any instruction but a phi or a terminator.
void EmitInstruction(Emission& out, llvm::Instruction& instruction);

/// Locals, loads, stores, atomics and address arithmetic. False for any other instruction.
bool EmitMemory(Emission& out, llvm::Instruction& instruction);

/// The whole entry, which must be reducible, free of switches, and in loop-closed form.
void EmitStructured(Emission& out);

}  // namespace pbricks::frontend

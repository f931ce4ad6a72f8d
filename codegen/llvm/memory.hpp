#pragma once

#include <vector>

#include "codegen/llvm/vector_access.hpp"

namespace pbricks::codegen {

/// Gives each object its memory, and emits loads, stores and atomics.
class Memory {
 public:
  /// `scratch` is the CPU's pointer to Program::scratch_bytes.
  Memory(Lanes& lanes, llvm::Function& function, llvm::Value* scratch);

  /// Gives the access's result, if it has one.
  llvm::Value* Emit(const ir::Instruction& access);

 private:
  llvm::Value* Allocate(const ir::Object& object, llvm::Function& function);
  llvm::Value* ScalarAddress(const ir::Instruction& access);
  Addresses SharedAddresses(const ir::Instruction& access);
  Addresses PrivateAddresses(const ir::Instruction& access);
  llvm::Value* EmitScalar(const ir::Instruction& access, llvm::ArrayRef<llvm::Value*> operands);
  llvm::Value* EmitSharedAdd(const ir::Instruction& atomic);

  bool NoteField(const ir::Instruction& store, const Addresses& addresses, llvm::Value* values);
  void JoinFields();

  /// The latest stores, if they went to fields of consecutive structs.
  struct Field {
    std::int64_t object;
    ir::Reg start;
    std::int64_t offset;
    llvm::Value* address;
    llvm::Value* values;
    llvm::Instruction* store;
    llvm::Value* mask;
  };

  Lanes& lanes_;
  std::vector<Field> fields_;
  std::vector<llvm::Value*> bases_;
  /// By private object: the lanes' copies alternate in pieces of this many bytes, so that the same
  /// offset in all lanes is one vector.
  std::vector<std::int64_t> granules_;
};

}  // namespace pbricks::codegen

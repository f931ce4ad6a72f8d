#pragma once

#include <unordered_map>
#include <vector>

#include "codegen/llvm/records.hpp"
#include "codegen/llvm/vector_access.hpp"
#include "ir/analysis/affine.hpp"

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
  std::int64_t ColumnLookahead(ir::Reg offset);
  Addresses SharedAddresses(const ir::Instruction& access);
  Addresses PrivateAddresses(const ir::Instruction& access);
  llvm::Value* EmitScalar(const ir::Instruction& access, llvm::ArrayRef<llvm::Value*> operands);
  llvm::Value* EmitSharedAdd(const ir::Instruction& atomic);

  llvm::Value* EmitUnsharedAtomic(const ir::Instruction& atomic, const Addresses& addresses);
  bool IsUnshared(const ir::Instruction& access) const;
  Addresses RecordAddresses(const Record& record, const ir::Instruction& access);
  llvm::Value* EmitField(const Record& record, const ir::Instruction& access);

  Lanes& lanes_;
  ir::AffineForms forms_{lanes_.Kernel()};
  std::vector<Record> records_;
  std::unordered_map<const ir::Instruction*, const Record*> record_of_;
  std::vector<llvm::Value*> bases_;
  /// By private object: the lanes' copies alternate in pieces of this many bytes, so that the same
  /// offset in all lanes is one vector.
  std::vector<std::int64_t> granules_;
};

}  // namespace pbricks::codegen

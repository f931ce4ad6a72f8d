#pragma once

#include <llvm/Transforms/Utils/ValueMapper.h>

#include <memory>
#include <vector>

#include "frontend/unit.hpp"

namespace pbricks::frontend {

/// Whether the body uses va_start.
bool ReadsVariableArguments(const llvm::Function& function);
/// Whether it has a computed `goto` or an `asm goto`.
bool JumpsToAddresses(const llvm::Function& function);

/// Copies functions and constants into the unit's module as they are needed. A function arrives as
/// a declaration, and any other variable as Storage.
class Importer final : private llvm::ValueMaterializer {
 public:
  explicit Importer(Unit& unit) : unit_(unit) {}

  llvm::Function* Declare(llvm::Function& original);
  /// The function of that name in support/library.cpp, or null.
  llvm::Function* Support(llvm::StringRef name);
  /// Null for a function that we made.
  const llvm::Function* Original(const llvm::Function& function) const {
    return originals_.lookup(&function);
  }
  /// Whether the function has a body that Define can copy.
  bool IsVisible(const llvm::Function& function) const;
  void Define(llvm::Function& function);

 private:
  llvm::Value* materialize(llvm::Value* value) override;  // NOLINT(*-identifier-naming)
  llvm::Value* ImportVariable(llvm::GlobalVariable& original);

  Unit& unit_;
  std::unique_ptr<llvm::Module> support_;
  llvm::ValueToValueMapTy map_;
  llvm::DenseMap<const llvm::Function*, llvm::Function*> originals_;
  /// Constants whose initialiser is still to be copied, since the mapper cannot be re-entered.
  std::vector<llvm::GlobalVariable*> pending_;
};

}  // namespace pbricks::frontend

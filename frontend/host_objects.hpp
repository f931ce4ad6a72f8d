// What a kernel reads from the host: its closure, constants, variables and what they refer to.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Instructions.h>

#include <map>

#include "frontend/host_sizes.hpp"
#include "frontend/referents.hpp"

namespace pbricks::frontend {

/// The struct members that are references, by type and index.
using ReferenceFields = llvm::DenseSet<std::pair<llvm::Type*, unsigned>>;

ReferenceFields FindReferenceFields(const llvm::Module& user);

class HostObjects {
 public:
  HostObjects(Unit& unit, const ReferenceFields& fields)
      : unit_(unit), reference_fields_(fields), sizes_(unit) {}

  /// Marks the loads of a freshly copied function that give a reference or a captured `this`.
  /// The mark is !dereferenceable, which LLVM keeps on a load as long as it holds.
  void MarkReferences(llvm::Function& function) const;
  /// See HostSizes::Note.
  void NoteSizes(llvm::Function& function, const llvm::Function& original) const {
    sizes_.Note(function, original);
  }

  /// Makes an object of each parameter and marked reference that the entry now names by constants.
  /// True if there were any.
  bool Resolve();
  /// Learns from the notes on sizes and containers that can tell no more, or from all, and drops them.
  void DropSizes(llvm::Function& function, bool all);
  llvm::GlobalVariable* OfParameter(int parameter);
  Referents& GetReferents() { return referents_; }

 private:
  llvm::GlobalVariable* Follow(llvm::Value* holder, std::int64_t offset);
  bool ForwardCopy(llvm::AllocaInst& local);
  void FindReferences(llvm::Type* type, std::int64_t offset, std::vector<std::int64_t>& offsets) const;

  Unit& unit_;
  const ReferenceFields& reference_fields_;
  std::map<int, llvm::GlobalVariable*> parameters_;
  std::map<std::pair<llvm::Value*, std::int64_t>, llvm::GlobalVariable*> followed_;
  HostSizes sizes_;
  Referents referents_;
};

}  // namespace pbricks::frontend

#pragma once

#include <llvm/ADT/MapVector.h>

#include "frontend/builtins.hpp"
#include "frontend/referents.hpp"

namespace pbricks::frontend {

/// An ir::Capture whose object has no number yet.
struct PendingCapture {
  ir::Capture capture;
  llvm::GlobalVariable* object = nullptr;
};

/// Collects how a kernel uses its referents, and makes the objects, parameters and captures for them.
class HiddenParameters {
 public:
  HiddenParameters(Unit& unit, Referents& referents) : unit_(unit), referents_(referents) {}

  /// These three come before all else.
  void NoteStream(Referent* referent, std::int64_t element_size);
  void NoteWrite(const Spot& spot, std::int64_t bytes);
  /// A store of a word that may be a pointer, as the copy of a struct makes.
  void NoteCopy(const Spot& spot) { copies_.push_back(spot); }

  /// Whether a store at a constant offset touches these bytes.
  bool IsWrittenAt(const Spot& spot, std::int64_t bytes) const;
  /// Whether all elements find the referent at one address, which the launch can look up.
  bool IsShared(Referent* referent) const;
  /// True for the elements of a vector or a Stream.
  bool HasElements(Referent* referent) const;
  /// Whether the kernel's own copy of a named referent can serve any index.
  bool IsTable(Referent* referent) const;

  /// The kHost object that starts at a shared referent.
  llvm::GlobalVariable* ValuesOf(Referent* referent);
  /// The object of a shared referent's parameter.
  llvm::GlobalVariable* ParameterOf(Referent* referent);
  /// Records an access, and gives its object: the referent's parameter, or the memory.
  llvm::GlobalVariable* Use(const Spot& spot, const llvm::Instruction& access, std::int64_t bytes,
                            bool writes);
  /// The same for an access whose pointer could not be traced.
  llvm::GlobalVariable* UseUnknown(const llvm::Instruction& access, bool writes);
  bool IsMemory(const llvm::GlobalVariable* object) const { return object == memory_; }

  /// Of a shared vector or Stream.
  llvm::Value* ExtentOf(Builder& builder, Referent* referent, llvm::Value* measure);
  llvm::Value* BytesOf(Builder& builder, Referent* referent);

  /// Holders come before what they hold, and values last.
  std::vector<PendingCapture> Finish();

 private:
  struct Entry {
    int number = 0;  ///< Among the captures.
    llvm::GlobalVariable* object = nullptr;
    std::int64_t stride = 0;
    /// The end of the furthest access, while all are at constant offsets after the pointer.
    std::optional<std::int64_t> end = 0;
  };

  Container ContainerOf(Referent* referent) const;
  /// False if the kernel may have changed a pointer on the way to it, or finds one in a Stream.
  bool IsTraceable(Referent* referent) const;
  Entry& EntryOf(Referent* referent);
  llvm::GlobalVariable* AddParameter(std::int64_t element_size, bool is_checked);
  llvm::GlobalVariable* Memory();
  void Record(ir::Capture& capture, const llvm::Instruction& access, bool writes);

  Unit& unit_;
  Referents& referents_;
  std::map<Referent*, std::int64_t> streams_;
  /// By referent: each store's spot and width.
  std::map<Referent*, std::vector<std::pair<Spot, std::int64_t>>> writes_;
  std::vector<Spot> copies_;
  std::map<Referent*, Entry> entries_;
  llvm::MapVector<Referent*, llvm::GlobalVariable*> values_;
  std::vector<PendingCapture> captures_;
  llvm::GlobalVariable* memory_ = nullptr;
  std::optional<std::size_t> unknown_;
};

}  // namespace pbricks::frontend

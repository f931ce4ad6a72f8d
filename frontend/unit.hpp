// The state that the stages of one kernel's translation share.
#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/DebugLoc.h>
#include <llvm/IR/Module.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ir/kernel.hpp"

namespace pbricks::frontend {

/// The most LLVM instructions that a function may have with its calls inlined.
inline constexpr std::size_t kMaxInstructions = 250'000;

/// Why a kernel stays on the host. A stage that cannot go on throws it.
struct Obstacle {
  ir::Reach reach = ir::Reach::kNative;
  std::string what;  ///< Follows "the kernel".
  std::string remedy;
  llvm::DebugLoc location;
};

/// Memory that the module names by a global variable without contents.
struct Storage {
  /// For kHost, `size` is 0 unless the source's types bound every index into it.
  ir::Object object;
  /// The user's variable that a kHost object's path starts from, in place of a parameter.
  llvm::GlobalVariable* variable = nullptr;
  /// False for a stream whose size is not known, so that no access to it can be checked.
  bool is_checked = true;
};

struct Unit {
  /// A private copy of what the kernel reaches. The user's module is only read.
  std::unique_ptr<llvm::Module> module;
  llvm::Function* entry = nullptr;
  /// The kernel is the body of a ForEach, which may write to whatever it reaches.
  bool is_loop = false;
  /// It runs on a Box, so its streams need not have the domain's shape.
  bool is_boxed = false;
  std::vector<ir::Parameter> parameters;
  std::vector<std::int64_t> alignments;  ///< By parameter.
  /// By parameter: the T of a Reduce<T>, as the demangler spells it, or nothing.
  std::vector<std::string> reduced_types;
  llvm::DenseMap<const llvm::Value*, Storage> storage;
  /// What the obstacle builtins refer to. They count only if they survive optimisation.
  std::vector<Obstacle> obstacles;
  /// Whether the entry had a local array whose length is no constant.
  bool has_variable_arrays = false;
  /// The folder of the pbricks headers, as source locations spell it.
  std::string header_folder;

  const llvm::DataLayout& Layout() const { return module->getDataLayout(); }
  const Storage* Find(const llvm::Value* value) const {
    const auto found = storage.find(value);
    return found == storage.end() ? nullptr : &found->second;
  }
  bool Is(const llvm::Value* value, ir::ObjectKind kind) const {
    const Storage* found = Find(value);
    return found != nullptr && found->object.kind == kind;
  }
};

}  // namespace pbricks::frontend

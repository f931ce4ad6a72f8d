#pragma once

#include <string>
#include <vector>

#include "frontend/host_objects.hpp"

namespace pbricks::frontend {

struct Translation {
  ir::Kernel kernel;
  /// The user's variables behind the kGlobal parameters.
  std::vector<llvm::GlobalVariable*> globals;
  /// The flattened function as text, if it was asked for.
  std::string llvm_text;
};

/// Lowers a KernelEntry::Run. Any failure gives a kernel that says why it stays on the host.
Translation Translate(llvm::Function& entry, const ReferenceFields& fields, bool keep_llvm_text);

}  // namespace pbricks::frontend

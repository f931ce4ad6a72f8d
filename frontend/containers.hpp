// All that the plugin knows of how the standard library lays out its containers.
#pragma once

#include <llvm/IR/IntrinsicInst.h>

#include <optional>

#include "frontend/importer.hpp"

namespace pbricks::frontend {

/// In a vector the end pointer, and in a span the count, lies this far after the pointer to the elements.
inline constexpr std::int64_t kExtentOffset = 8;

/// Says that `place` holds a container's pointer to its elements.
struct ContainerNote {
  llvm::Value* place;
  ir::CaptureKind kind;
  std::int64_t element_size;  ///< 0 if it is not known.
};

/// Checks the indices that a freshly copied function gives to a std::vector or std::span, and in a ForEach
/// to an array. Leaves a ContainerNote wherever it uses such a container. Locals must be in registers.
void CheckContainers(const Unit& unit, const Importer& importer, llvm::Function& function);

std::optional<ContainerNote> ReadContainerNote(const llvm::AssumeInst& note);

}  // namespace pbricks::frontend

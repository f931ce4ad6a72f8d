#pragma once

#include <optional>

#include "frontend/points_to.hpp"

namespace pbricks::frontend {

/// Whether the C function of that name writes text to a FILE, and the FILE is stderr.
bool PrintsToStandardError(llvm::StringRef name, const llvm::CallBase& call);

/// The builtin for a call to printf or one of its relatives, or null. Its `a` is the file descriptor.
llvm::Value* LowerPrint(llvm::StringRef name, llvm::CallInst& call);

/// What keeps the runtime from printing this builtin as the C library would.
std::optional<Obstacle> FindPrintObstacle(const Unit& unit, PointsTo& points_to, llvm::CallBase& print);

}  // namespace pbricks::frontend

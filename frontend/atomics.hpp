// std::atomic_ref, the __atomic and __sync builtins, and `omp atomic`.
#pragma once

#include <optional>

#include "frontend/builtins.hpp"
#include "frontend/points_to.hpp"

namespace pbricks::frontend {

/// Gives the old value. It compares bits.
llvm::Value* CreateCompareExchange(Builder& builder, llvm::Value* slot, llvm::Value* expected,
                                   llvm::Value* value);

/// Makes every atomic relaxed, between the fences that its order needs. Those on 32 and 64 bits that
/// both read and write become builtins.
void LowerAtomics(llvm::Function& function);

/// Finds a loop in which an element may wait for another, as for a lock, or for the host. Lanes in
/// lockstep would wait for ever.
std::optional<Obstacle> FindWait(const Unit& unit, PointsTo& points_to);

/// Drops the fences if no element can tell in which order the atomics happened.
void DropIdleFences(llvm::Function& function);

}  // namespace pbricks::frontend

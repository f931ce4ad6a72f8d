// Exceptions, assertions and traps as checks.
#pragma once

#include "frontend/importer.hpp"

namespace pbricks::frontend {

/// Drops the landing pads. A handler that carries on becomes an obstacle.
void RemoveUnwinding(Unit& unit, llvm::Function& function);

/// Turns what throws or aborts into a fault, and drops the library calls that only prepared its
/// message. Locals must be in registers.
void CutFailingPaths(const Unit& unit, const Importer& importer, llvm::Function& function);

/// Faults before an access at a constant offset outside a local or a table, which LLVM would delete.
void CatchConstantOverruns(const Unit& unit, llvm::Function& function);

/// Turns a branch to a fault into a check, and drops the checks that cannot fail.
void TidyChecks(llvm::Function& function);

/// What a kOffset site says of a local variable or a constant table.
std::string DescribeArray(const llvm::Value& object, std::int64_t size);

}  // namespace pbricks::frontend

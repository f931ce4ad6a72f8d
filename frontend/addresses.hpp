// JIT code gives each object a made-up address, which says nothing of where the host keeps it.
#pragma once

#include "frontend/points_to.hpp"

namespace pbricks::frontend {

/// Whether the instruction compares or subtracts two addresses that may lie in one piece of host
/// memory, although the kernel reaches them in different ways.
bool RelatesAliases(const Unit& unit, PointsTo& points_to, llvm::Instruction& instruction);

}  // namespace pbricks::frontend

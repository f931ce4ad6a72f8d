#pragma once

#include "codegen/program.hpp"

namespace pbricks::codegen {

/// Gives each atomic on a stream a twin without a lock, which runs where Dispatch::kUnshared says that no
/// other thread touches the stream. Only for CPUs.
void UnlockAtomics(Program& program);

/// The streams that can be made unshared by a copy for each thread. The kernel must still be an element's.
std::vector<Tally> FindTallies(const ir::Kernel& kernel);

}  // namespace pbricks::codegen

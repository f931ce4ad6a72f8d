#pragma once

#include <vector>

#include "codegen/program.hpp"

namespace pbricks::codegen {

/// Turns the code of one tile into that of a worker of a GPU team which shares the tiles' loops, if the
/// schedule has a chunk, and coalesces their stores to `outputs`. The result takes its place from
/// `groupposition`, the team's first position. Any fault in it means that the worker's elements must run
/// again one by one. Run NormalizeOffsets before it, and again after it for the alignments.
void Cooperate(Program& program, const std::vector<int>& outputs);

}  // namespace pbricks::codegen

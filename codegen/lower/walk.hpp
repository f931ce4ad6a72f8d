// The code that takes a team's workers over their part of the domain.
#pragma once

#include <optional>

#include "codegen/lower/elements.hpp"

namespace pbricks::codegen {

/// Lanes lie along x. Whole vectors inside the halo run without masks or clamps, and the rest with.
/// The vectors are laid so that those of the stream parameter `anchor` start cache lines.
void EmitCpuWalk(Program& program, Elements& elements, ir::Builder& builder, const Halo& halo,
                 std::optional<int> anchor);

/// Each thread takes a tile. One that crosses the halo or the end of the task runs element by element.
void EmitGpuWalk(Program& program, Elements& elements, ir::Builder& builder, const Halo& halo,
                 const ir::Facts& facts);

}  // namespace pbricks::codegen

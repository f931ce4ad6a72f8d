// The code that takes a team's workers over their part of the domain.
#pragma once

#include <optional>

#include "codegen/lower/elements.hpp"

namespace pbricks::codegen {

struct CpuLayout {
  Halo halo;
  /// The vectors are laid so that those of this stream parameter start cache lines.
  std::optional<int> anchor;
  /// A version without masks would cost more to compile than it saves.
  bool masks_only = false;
};

/// Lanes lie along x. Whole vectors inside the halo run without masks or clamps, and the rest with.
void EmitCpuWalk(Program& program, Elements& elements, ir::Builder& builder, const CpuLayout& layout);

/// Each thread takes a tile. One that crosses the halo or the end of the task runs element by element.
void EmitGpuWalk(Program& program, Elements& elements, ir::Builder& builder, const Halo& halo,
                 const ir::Facts& facts);

}  // namespace pbricks::codegen

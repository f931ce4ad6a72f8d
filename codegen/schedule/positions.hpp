// An element's place in the domain, in terms of `position` alone.
#pragma once

#include <array>

#include "codegen/schedule.hpp"
#include "ir/builder.hpp"

namespace pbricks::codegen {

using Position = std::array<ir::Reg, 3>;

ir::Reg DomainLength(ir::Builder& builder, std::int64_t axis);
/// The flat index of the element at `position`.
ir::Reg Flatten(ir::Builder& builder, const Position& position);

/// Writes `index` in terms of positions. In a flat walk, x is the index and the positions follow.
void UsePositions(ir::Kernel& kernel, bool flat);

/// Writes `neighbor` as a sum, which is clamped unless `halo` keeps it inside.
void ExpandNeighbors(ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& box, const Halo& halo);

/// The positions where a tile that lies inside `halo` can start.
ir::Box TileStarts(ir::Box box, const Halo& halo, const ir::Triple& tile = {1, 1, 1});

}  // namespace pbricks::codegen

#pragma once

#include <array>
#include <functional>

#include "codegen/lower/reductions.hpp"
#include "codegen/program.hpp"
#include "ir/builder.hpp"

namespace pbricks::codegen {

using Position = std::array<ir::Reg, 3>;

/// How far the interior keeps from the low and the high edge of each axis.
struct Halo {
  ir::Triple low{0, 0, 0};
  ir::Triple high{0, 0, 0};

  bool operator==(const Halo&) const = default;
};

/// Runs passes, which work on a kernel's body, on another region of that kernel.
void OnRegion(ir::Kernel& kernel, ir::Region& region, const std::function<void()>& passes);

/// Writes `index` in terms of positions. In a flat walk, x is the index and the positions follow.
void UsePositions(ir::Kernel& kernel, bool flat);

/// Writes `neighbor` as a sum, which is clamped unless `halo` keeps it inside.
void ExpandNeighbors(ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& box, const Halo& halo);

/// The positions where a tile that lies inside `halo` can start.
ir::Box TileStarts(ir::Box box, const Halo& halo, const ir::Triple& tile = {1, 1, 1});

/// Makes versions of an element's code, and places them in the code that walks the domain.
class Elements {
 public:
  /// Takes the kernel's body, which UsePositions has prepared. `box` bounds the positions.
  Elements(Program& program, const Request& request, const ir::Box& box);

  /// The code for a tile that lies within the domain, inside `halo`.
  ir::Region Version(const Halo& halo = {}, const ir::Triple& tile = {1, 1, 1});

  /// Applies ir::StageColumns to a version made with the same halo and tile.
  ir::Region StageColumns(ir::Region& version, const Halo& halo, const ir::Triple& tile);

  /// Emits a copy that runs at `position`, with its checks, reductions and prints lowered.
  void Place(ir::Builder& builder, const ir::Region& version, const Position& position);

  /// The domain's length on an axis of the walk.
  ir::Reg Length(ir::Builder& builder, int axis) const;
  ir::Reg FlatIndex(ir::Builder& builder, const Position& position) const;

  const Reductions& GetReductions() const { return reductions_; }

 private:
  Program& program_;
  const Request& request_;
  ir::Box box_;
  Reductions reductions_;
  ir::Region body_;
};

}  // namespace pbricks::codegen

#pragma once

#include <optional>

#include "frontend/importer.hpp"
#include "frontend/points_to.hpp"

namespace pbricks::frontend {

/// The first of the gravest things that keep the flattened entry on the host.
std::optional<Obstacle> FindObstacle(const Unit& unit, const Importer& importer, PointsTo& points_to);

/// Whether a kernel can only read the object.
bool IsReadOnly(const Unit& unit, const llvm::Value* object);

}  // namespace pbricks::frontend

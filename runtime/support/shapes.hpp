#pragma once

#include <string>

#include "ir/facts.hpp"
#include "pbricks/shape.hpp"

namespace pbricks::runtime {

ir::Extents ExtentsOf(const Shape& shape);

/// As the user would write it: "{1080, 1920}".
std::string Spell(const ir::Extents& extents);

/// Throws an ArgumentError if no memory could hold that many.
std::int64_t BytesOf(const ir::Extents& extents, std::int64_t element_size);

}  // namespace pbricks::runtime

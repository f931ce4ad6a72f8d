#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "ir/type.hpp"

namespace pbricks::ir::derivatives {

/// A number within one element of a stream.
struct Number {
  std::int64_t offset = 0;
  Type type = Type::kF32;

  auto operator<=>(const Number&) const = default;
};

/// The floats of an element that have derivatives, by rising offset. Data without any is passive.
/// Derivatives are stored in the layout of their data, with zeros in all other bytes.
using Numbers = std::vector<Number>;

}  // namespace pbricks::ir::derivatives

#pragma once

#include <string>

#include "ir/derivatives/derivative.hpp"
#include "pbricks/detail/floats.hpp"

namespace pbricks::runtime::tape {

namespace ad = ir::derivatives;

/// Some numbers of an element. Equal layouts are one object, which is never destroyed.
struct Layout {
  std::int64_t element_size = 0;
  ad::Numbers numbers;

  static const Layout& Of(std::int64_t element_size, const ad::Numbers& numbers);
  /// Null stands for no numbers.
  static bool Includes(const Layout* whole, const Layout* part);

  /// The relative spacing of its coarsest numbers.
  double Epsilon() const;
};

/// What the program's headers tell of an element type.
struct DeclaredType {
  /// The floats and doubles that share their bytes with nothing else. Null if the type is not known.
  const Layout* floats = nullptr;
  /// Why some of its numbers cannot be active, or nothing.
  std::string obstacle;

  static const DeclaredType& Of(std::int64_t element_size, detail::DescribeMembers describe);
};

}  // namespace pbricks::runtime::tape

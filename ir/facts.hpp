#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <vector>

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// One number an axis, x first.
using Triple = std::array<std::int64_t, 3>;

struct Extents {
  Triple lengths{1, 1, 1};
  int rank = 1;

  std::int64_t Size() const { return lengths[0] * lengths[1] * lengths[2]; }
  std::int64_t Get(Measure measure) const {
    if (measure == Measure::kRank) return rank;
    return measure == Measure::kSize ? Size() : lengths[static_cast<std::size_t>(measure)];
  }
  auto operator<=>(const Extents&) const = default;
};

/// The positions from `begin` up to `end` on each axis.
struct Box {
  Triple begin{0, 0, 0};
  Triple end{1, 1, 1};

  std::int64_t Length(int axis) const { return end[axis] - begin[axis]; }
  std::int64_t Size() const { return Length(0) * Length(1) * Length(2); }
  auto operator<=>(const Box&) const = default;
};

/// A scalar that the kernel reads from the host at a fixed place: a capture, constant or global.
struct HostValue {
  int object = 0;
  std::int64_t offset = 0;
  Type type = Type::kI32;

  auto operator<=>(const HostValue&) const = default;
};

/// What is known of a launch. Whatever is absent may take any value.
struct Facts {
  /// By parameter, or kDomain. Input, output and item parameters take the domain's.
  /// A kernel with groups always needs those of its kGroupItem and kGroupArray parameters.
  std::map<int, Extents> shapes;
  std::map<HostValue, Bits> values;
  /// The domain and every stream have fewer than 2^size_bits elements.
  int size_bits = 63;
  /// The domain has several axes, and rows of at most kShortRow elements.
  bool short_rows = false;
  /// These two only guide the choice of a schedule. The domain has at least kRoomy elements on x and on y.
  bool broad = false;
  /// Some stream has kRoomy elements for each of the domain's.
  bool deep = false;
  std::int64_t stack_limit = 64;

  static constexpr std::int64_t kShortRow = 4;
  static constexpr std::int64_t kRoomy = 64;

  std::int64_t MostElements() const { return INT64_MAX >> (63 - size_bits); }

  bool operator==(const Facts&) const = default;
};

}  // namespace pbricks::ir

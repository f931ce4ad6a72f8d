#pragma once

#include <vector>

#include "ir/facts.hpp"

namespace pbricks::ir {

/// The bytes from `begin` up to `end`.
struct ByteRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  bool Empty() const { return begin >= end; }
  bool operator==(const ByteRange&) const = default;
};

/// Bounds on the bytes of a stream that some elements touch. An atomic both reads and writes.
struct Footprint {
  ByteRange read;
  ByteRange written;
};

/// The footprint of the elements in `box` on each parameter, from integer ranges. It covers own
/// elements, halos, rows and affine gathers alike, and is the whole stream where nothing is known.
/// `facts` needs every shape; host values tighten the result.
std::vector<Footprint> FindFootprints(const Kernel& kernel, const Facts& facts, const Box& box);

}  // namespace pbricks::ir

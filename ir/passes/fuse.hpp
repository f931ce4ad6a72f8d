#pragma once

#include <optional>
#include <span>

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// An output parameter of a producer that feeds an input parameter of a consumer.
struct Link {
  int output = 0;
  int input = 0;

  bool operator==(const Link&) const = default;
};

struct Fused {
  /// Has the producer's parameters and sites, then the consumer's. Linked parameters have no memory.
  Kernel kernel;
  /// An element also runs the producer at its neighbours, and would report their faults as its own.
  bool recomputes = false;
};

/// One kernel that does what `producer` and then `consumer` do on one domain, with linked streams that
/// start as zeros. Nothing if that cannot be done, or would be slower.
std::optional<Fused> Fuse(const Kernel& producer, const Kernel& consumer, std::span<const Link> links);

}  // namespace pbricks::ir

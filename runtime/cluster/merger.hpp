#pragma once

#include <optional>

#include "runtime/cluster/window.hpp"

namespace pbricks::runtime {

/// Joins what several ranks did to their own copies of a ScatterStream.
struct Merger {
  /// There is one if the kernel only applies one commutative atomic to the parameter, and never looks
  /// at the result.
  static std::optional<Merger> Of(const Job& job, int parameter);

  /// Turns a range of zeros into values that change nothing when joined.
  void Prepare(const Window& window, ByteRange range) const;
  void Join(std::byte* running, const std::byte* values, std::int64_t bytes) const;

  ir::Combiner combiner;
  ir::Type type;

  bool operator==(const Merger&) const = default;
};

}  // namespace pbricks::runtime

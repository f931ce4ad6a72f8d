#pragma once

#include <functional>
#include <optional>

#include "runtime/job/job.hpp"
#include "runtime/order/residents.hpp"

namespace pbricks::runtime {

/// Memory that a pointer leads to.
struct Pointee {
  std::int64_t start = 0;  ///< Where it points.
  ByteRange addresses;
};

/// The addresses behind all the pointers that a kernel may load from its data, or nothing if some have no
/// known extent. `shared` gives those of a capture with a parameter of its own.
std::optional<std::vector<ByteRange>> FindNestedMemory(
    const ir::Kernel& kernel, const std::function<std::optional<Pointee>(const ir::Capture&)>& shared,
    const Residents& residents, Counters& counters);

/// Lays out addresses in one buffer, each at its own alignment. There is always a segment.
std::vector<Segment> Pack(std::vector<ByteRange> ranges);

/// The elements between two pointers. There are none if the two cannot be a vector's.
ByteRange VectorBetween(std::int64_t begin, std::int64_t end);

}  // namespace pbricks::runtime

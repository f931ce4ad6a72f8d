#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// A fault or race that native code would not notice.
struct Mishap {
  std::int64_t index = 0;
  std::string message;
  /// The elements that come before it, in order.
  std::vector<ir::Box> before;
};

/// Finds the first element that races, or leaves its stream or container, through a pointer. It changes no
/// memory, and finds nothing in a kernel without IR. `memory` has byte 0 of each operand's whole shape.
std::optional<Mishap> Rehearse(const Job& job, std::span<std::byte* const> memory, const ir::Box& box);

}  // namespace pbricks::runtime

// What a launch is told, and what it tells. Both structs may gain fields at the end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

namespace pbricks {

enum class Math : std::uint8_t {
  kExact,  ///< The sequential brick's bits.
  kFused,  ///< Also allows fused multiply-add.
  kFast,   ///< Also allows approximate functions and reassociation.
};

// The empty initialisers keep -Wextra quiet when a user names only some fields.
// NOLINTBEGIN(readability-redundant-member-init)
struct Options {
  /// A GpuBrick's provider. Empty: the current one.
  std::string provider{};
  Math math = Math::kExact;
  /// False: a ProviderError in place of a fallback.
  bool allow_fallback = true;
  /// False removes the index checks from JIT code.
  bool check_bounds = true;
  /// Whether the sequential brick looks for races.
  bool check_races = true;
  /// The bytes that one launch may hold on a device. 0: what is free.
  std::size_t memory_limit = 0;
  /// How deep JIT code may recurse.
  int recursion_depth = 64;
  /// Called between tasks, by one thread at a time, with the share of the domain that is done.
  /// Returning false ends the launch with Cancelled.
  std::function<bool(double)> progress{};
};

struct Report {
  /// What ran the launch. Several are joined by '+'.
  std::string provider{};
  /// Empty unless it ran somewhere other than asked.
  std::string fallback_reason{};
  /// The pieces of the domain that were launched.
  int tasks = 0;
  /// The kernels that were compiled, not found in a cache.
  int compilations = 0;
  std::int64_t bytes_to_device = 0;
  std::int64_t bytes_from_device = 0;
  double compile_seconds = 0;
  /// These two are sums over tasks, which may overlap.
  double transfer_seconds = 0;
  double kernel_seconds = 0;
};
// NOLINTEND(readability-redundant-member-init)

}  // namespace pbricks

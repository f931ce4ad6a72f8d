// The layouts that release 0.1.0 put into its programs. Nothing here ever changes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "pbricks/detail/launch.hpp"

namespace pbricks::runtime::abi1 {

// That release passed these three as they are, so they are copies of its public types.

struct Options {
  std::string provider;
  Math math;
  bool allow_fallback;
  bool check_bounds;
  bool check_races;
  std::size_t memory_limit;
  int recursion_depth;
  std::function<bool(double)> progress;
};

struct Report {
  std::string provider;
  std::string fallback_reason;
  int tasks;
  int compilations;
  std::int64_t bytes_to_device;
  std::int64_t bytes_from_device;
  double compile_seconds;
  double transfer_seconds;
  double kernel_seconds;
};

struct DeviceInfo {
  std::string provider;
  int index;
  std::string name;
  std::size_t memory;
};

/// Its KernelInfo is the start of ours.
inline constexpr std::size_t kKernelInfoBytes = 40;

detail::PlainOptions ToPlain(const Options& options);

// NOLINTBEGIN(*-macro-usage, *-macro-parentheses): offsetof takes a member's name
#define PBRICKS_AT(type, member, offset) static_assert(offsetof(type, member) == (offset))

static_assert(sizeof(Options) == 88 && sizeof(Report) == 112 && sizeof(DeviceInfo) == 80);
PBRICKS_AT(Report, tasks, 64);
PBRICKS_AT(Report, kernel_seconds, 104);

// The present headers still use these, which hold no standard-library type.

static_assert(sizeof(Shape) == 32 && sizeof(detail::ParameterInfo) == 48 && sizeof(detail::BrickInfo) == 48);
static_assert(sizeof(detail::Argument) == 88 && sizeof(detail::Binding) == 48 &&
              sizeof(detail::StoredKernel) == 24);
static_assert(sizeof(detail::Context) == 104 && sizeof(detail::NativeReduction) == 32);
PBRICKS_AT(detail::ParameterInfo, element_size, 8);
PBRICKS_AT(detail::ParameterInfo, signature, 24);
PBRICKS_AT(detail::ParameterInfo, identity, 40);
PBRICKS_AT(detail::KernelInfo, parameters, 8);
PBRICKS_AT(detail::KernelInfo, may_throw, 24);
PBRICKS_AT(detail::KernelInfo, describe, 32);
PBRICKS_AT(detail::KernelInfo, read_options, kKernelInfoBytes);
PBRICKS_AT(detail::BrickInfo, kind, 4);
PBRICKS_AT(detail::BrickInfo, options, 24);
PBRICKS_AT(detail::BrickInfo, part, 40);
PBRICKS_AT(detail::Argument, shape, 16);
PBRICKS_AT(detail::Argument, device, 80);
PBRICKS_AT(detail::Context, bindings, 32);
PBRICKS_AT(detail::Context, group_position, 80);
PBRICKS_AT(detail::NativeReduction, first_use, 24);

#undef PBRICKS_AT
// NOLINTEND(*-macro-usage, *-macro-parentheses)

// An enumeration grows only at its end.
static_assert(static_cast<int>(Math::kFast) == 2 && static_cast<int>(detail::BrickKind::kCluster) == 6);
static_assert(static_cast<int>(detail::ParameterKind::kClosure) == 10);
static_assert(static_cast<int>(detail::Argument::Kind::kUnfit) == 4);
static_assert(static_cast<int>(detail::Combiner::kExchange) == 9 &&
              static_cast<int>(detail::FaultKind::kLane) == 6);

}  // namespace pbricks::runtime::abi1

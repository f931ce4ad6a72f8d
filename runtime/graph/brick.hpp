#pragma once

#include <cstdint>
#include <vector>

#include "pbricks/detail/launch.hpp"
#include "runtime/devices/selection.hpp"
#include "runtime/job/settings.hpp"

namespace pbricks::runtime {

/// A caller's brick, whichever headers it was built with. It points into that brick.
struct Brick {
  enum class Kind : std::uint8_t { kKernel, kAuto, kPipe, kConcurrent };

  Kind kind = Kind::kKernel;

  /// Of a kernel brick. Fields that the caller's headers lack have their defaults.
  detail::KernelInfo kernel{};
  const void* closure = nullptr;
  Settings settings;
  const Selection* selection = nullptr;

  /// Of a brick made of bricks.
  std::vector<Brick> parts;

  bool IsKernel() const { return kind <= Kind::kAuto; }
};

}  // namespace pbricks::runtime

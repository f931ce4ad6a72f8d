#pragma once

#include <algorithm>
#include <cmath>

#include "tests/support/provider.hpp"

namespace pbricks::test {

/// True for the tiniest doubles on lavapipe, where the manual makes no promise for functions that take or
/// give one.
template <class T>
bool MayBeFlushed(T value) {
  static const bool flushes = sizeof(T) == 8 && CurrentProvider().starts_with("vulkan") &&
                              std::ranges::any_of(Devices(), [](const DeviceInfo& device) {
                                return device.name.starts_with("llvmpipe");
                              });
  return flushes && value != 0 && std::abs(value) < 0x1p-900;
}

}  // namespace pbricks::test

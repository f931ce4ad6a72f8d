// Choosing where a GpuBrick runs.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "pbricks/detail/export.hpp"

namespace pbricks {

struct DeviceInfo {
  std::string provider;
  int index = 0;  ///< Within its provider, as in "cuda:1".
  std::string name;
  std::size_t memory = 0;  ///< In bytes.
};

/// Takes "auto", "cpu", "native", "seq", a provider such as "cuda", one device such as "cuda:1", or
/// several joined by '+'. An unknown name is an ArgumentError; an absent device is not.
PBRICKS_API void SetProvider(std::string_view name);

/// The name last set, else that in PBRICKS_PROVIDER, else "auto".
PBRICKS_API std::string CurrentProvider();

/// Whether every device that `name` asks for is present. If not, `reason` receives why.
PBRICKS_API bool IsAvailable(std::string_view name, std::string* reason = nullptr);

/// The devices of every provider, then the CPU. A GPU that several providers see is listed once.
PBRICKS_API std::vector<DeviceInfo> Devices();

}  // namespace pbricks

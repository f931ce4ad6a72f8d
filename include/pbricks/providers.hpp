// Choosing where a GpuBrick runs.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "pbricks/detail/export.hpp"
#include "pbricks/detail/plain.hpp"

namespace pbricks {

struct DeviceInfo {
  std::string provider;
  int index = 0;  ///< Within its provider, as in "cuda:1".
  std::string name;
  std::size_t memory = 0;  ///< In bytes.
};

namespace detail {
inline namespace abi2 {

struct PlainDevice {
  std::uint32_t size = sizeof(PlainDevice);
  std::int32_t index = 0;
  Text provider;
  Text name;
  std::uint64_t memory = 0;
};

PBRICKS_API void ChooseProvider(Text name);
PBRICKS_API void NameProvider(TextSink name);
/// Gives why some device of `name` is absent, or nothing.
PBRICKS_API void FindAbsence(Text name, TextSink absence);
PBRICKS_API void ListDevices(void* list, void (*add)(void* list, const PlainDevice& device));

}  // namespace abi2
}  // namespace detail

inline namespace abi2 {

/// Takes "auto", "cpu", "native", "seq", a provider such as "cuda", one device such as "cuda:1", or
/// several joined by '+'. An unknown name is an ArgumentError; an absent device is not.
inline void SetProvider(std::string_view name) { detail::ChooseProvider({name.data(), name.size()}); }

/// The name last set, else that in PBRICKS_PROVIDER, else "auto".
inline std::string CurrentProvider() {
  std::string name;
  detail::NameProvider(detail::SinkFor(name));
  return name;
}

/// Whether every device that `name` asks for is present. If not, `reason` receives why.
inline bool IsAvailable(std::string_view name, std::string* reason = nullptr) {
  std::string absence;
  detail::FindAbsence({name.data(), name.size()}, detail::SinkFor(absence));
  if (reason != nullptr) *reason = absence;
  return absence.empty();
}

/// The devices of every provider, then the CPU. A GPU that several providers see is listed once.
inline std::vector<DeviceInfo> Devices() {
  std::vector<DeviceInfo> devices;
  detail::ListDevices(&devices, [](void* list, const detail::PlainDevice& device) {
    static_cast<std::vector<DeviceInfo>*>(list)->push_back({{device.provider.data, device.provider.size},
                                                            device.index,
                                                            {device.name.data, device.name.size},
                                                            device.memory});
  });
  return devices;
}

}  // namespace abi2
}  // namespace pbricks

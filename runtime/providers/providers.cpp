#include "runtime/providers/device.hpp"

namespace pbricks::runtime {

std::span<const Provider> DeviceProviders() { return {}; }

}  // namespace pbricks::runtime

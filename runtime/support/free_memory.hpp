#pragma once

#include <cstdint>

namespace pbricks::runtime {

/// The bytes that the host can give without swapping, caches included.
std::int64_t FreeHostMemory();

}  // namespace pbricks::runtime

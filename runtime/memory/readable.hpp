// Looks at memory of this process that may not be there, without a signal.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/memory/ranges.hpp"

namespace pbricks::runtime {

/// The widest alignment that compiled code assumes of a stream's byte 0.
inline constexpr std::int64_t kWidestAlignment = 16;

/// The unit in which memory is mapped, or a divisor of it.
inline constexpr std::int64_t kPageBytes = 4096;
/// The addresses that a process can map.
inline constexpr ByteRange kMappable{kPageBytes, std::int64_t{1} << 56};

inline std::int64_t AddressOf(const void* pointer) { return reinterpret_cast<std::int64_t>(pointer); }
inline std::byte* PointerTo(std::int64_t address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// False for a null pointer, and for a number that is no address at all.
inline bool IsMappable(std::int64_t address) { return address >= kMappable.begin && address < kMappable.end; }

inline ByteRange Shifted(ByteRange range, std::int64_t by) { return {range.begin + by, range.end + by}; }

/// The whole pages that hold some addresses.
inline ByteRange PagesOf(ByteRange addresses) {
  return {addresses.begin & -kPageBytes, (addresses.end + kPageBytes - 1) & -kPageBytes};
}

/// It costs a system call, except near null and on this thread's stack.
bool IsReadable(ByteRange addresses);

/// Copies what can be read, and leaves the rest of `to` as it is.
void CopyReadable(std::byte* to, ByteRange addresses);

}  // namespace pbricks::runtime

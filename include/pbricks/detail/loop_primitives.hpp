// The primitives of loops and captured Streams. See primitives.hpp.
#pragma once

#include <cstdint>

#include "pbricks/detail/handle.hpp"
#include "pbricks/detail/primitives.hpp"
#include "pbricks/shape.hpp"

namespace pbricks::detail {

PBRICKS_API const void* ReadStream(Counted* stream);
PBRICKS_API void* EditStream(Counted* stream);

inline namespace abi2 {

/// Both throw an ArgumentError, which a running kernel turns into a KernelError.
[[noreturn]] PBRICKS_API void RefuseUse(const char* problem, const char* file, int line);
[[noreturn]] PBRICKS_API void RefuseIndex(std::int64_t index, std::int64_t limit, const char* container,
                                          const char* file, int line);

/// The host's address of one element of a stream, which is then up to date.
PBRICKS_API void* TouchStream(Counted* stream, std::int64_t offset, std::int64_t size, bool for_writing);

/// Gives the address of element 0. Throws an ArgumentError unless the elements are among the stream's
/// `total`.
PBRICKS_API void* VisitStream(Counted* stream, std::int64_t first, std::int64_t count, std::int64_t total,
                              bool for_writing);

}  // namespace abi2

namespace primitive {

/// An entry that calls this may write to whatever it reaches.
inline void DeclareLoop() {}
/// An entry that calls this runs on a Box, within streams whose shapes may differ.
inline void DeclareBoxed() {}
/// True if the plugin knows that every InputStream and OutputStream has the domain's shape.
inline bool HasDomainShape() { return false; }

/// Faults unless 0 <= index < limit.
inline void CheckIndex(std::int64_t index, std::int64_t limit, const char* container, const char* file,
                       int line) {
  if (static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(limit)) [[unlikely]] {
    RefuseIndex(index, limit, container, file, line);
  }
}

/// `deed` follows "element 7".
inline void Require(bool holds, const char* deed, const char* file, int line) {
  if (!holds) [[unlikely]]
    RefuseUse(deed, file, line);
}

/// `shape` is that of the stream, whose elements have `size` bytes.
inline std::int64_t StreamExtent(Counted* /*stream*/, std::int64_t /*size*/, Measure measure,
                                 const Shape* shape) {
  if (measure == Measure::kSize) return shape->Size();
  if (measure == Measure::kRank) return shape->Rank();
  const int axis = shape->Rank() - 1 - static_cast<int>(measure);
  return axis >= 0 ? (*shape)[axis] : 1;
}

/// An element whose index the caller has checked.
inline void* StreamElement(Counted* stream, std::int64_t size, std::int64_t flat, bool for_writing) {
  return TouchStream(stream, flat * size, size, for_writing);
}

/// Element 0, from which the caller may reach all the others.
inline void* StreamData(Counted* stream, std::int64_t /*size*/, bool for_writing) {
  return for_writing ? EditStream(stream) : const_cast<void*>(ReadStream(stream));
}

/// The same for a caller that reaches only `count` elements from `first`, which this checks.
inline void* StreamPart(Counted* stream, std::int64_t /*size*/, std::int64_t first, std::int64_t count,
                        std::int64_t total, bool for_writing) {
  return VisitStream(stream, first, count, total, for_writing);
}

}  // namespace primitive
}  // namespace pbricks::detail

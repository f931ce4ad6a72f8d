#pragma once

#include <algorithm>
#include <vector>

#include "ir/analysis/footprint.hpp"

namespace pbricks::runtime {

using ir::ByteRange;

inline std::int64_t Length(ByteRange range) { return range.Empty() ? 0 : range.end - range.begin; }

inline ByteRange Intersection(ByteRange a, ByteRange b) {
  const ByteRange both{std::max(a.begin, b.begin), std::min(a.end, b.end)};
  return both.Empty() ? ByteRange{} : both;
}

inline bool Overlap(ByteRange a, ByteRange b) { return !Intersection(a, b).Empty(); }

inline bool Covers(ByteRange outer, ByteRange inner) {
  return inner.Empty() || (outer.begin <= inner.begin && inner.end <= outer.end);
}

/// The shortest range that covers both.
inline ByteRange Hull(ByteRange a, ByteRange b) {
  if (a.Empty() || b.Empty()) return a.Empty() ? b : a;
  return {std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

/// Any set of bytes, as ranges in order that neither overlap nor touch.
class RangeSet {
 public:
  void Add(ByteRange range);
  void Remove(ByteRange range);
  bool Contains(ByteRange range) const;
  std::int64_t Size() const;

  /// The parts of `range` that are in the set, and those that are not.
  std::vector<ByteRange> Within(ByteRange range) const;
  std::vector<ByteRange> Missing(ByteRange range) const;

 private:
  std::vector<ByteRange> ranges_;
};

}  // namespace pbricks::runtime

#include "runtime/memory/ranges.hpp"

namespace pbricks::runtime {

void RangeSet::Add(ByteRange range) {
  if (Contains(range)) return;
  const auto first = std::ranges::find_if(ranges_, [&](ByteRange held) { return held.end >= range.begin; });
  auto last = first;
  for (; last != ranges_.end() && last->begin <= range.end; ++last) range = Hull(range, *last);
  ranges_.insert(ranges_.erase(first, last), range);
}

void RangeSet::Remove(ByteRange range) {
  if (std::ranges::none_of(ranges_, [&](ByteRange held) { return Overlap(held, range); })) return;
  std::vector<ByteRange> kept;
  for (const ByteRange held : ranges_) {
    const ByteRange before{held.begin, std::min(held.end, range.begin)};
    const ByteRange after{std::max(held.begin, range.end), held.end};
    if (!before.Empty()) kept.push_back(before);
    if (!after.Empty()) kept.push_back(after);
  }
  ranges_ = std::move(kept);
}

bool RangeSet::Contains(ByteRange range) const {
  return range.Empty() || std::ranges::any_of(ranges_, [&](ByteRange held) { return Covers(held, range); });
}

std::int64_t RangeSet::Size() const {
  std::int64_t size = 0;
  for (const ByteRange range : ranges_) size += Length(range);
  return size;
}

std::vector<ByteRange> RangeSet::Within(ByteRange range) const {
  std::vector<ByteRange> parts;
  for (const ByteRange held : ranges_) {
    if (Overlap(held, range)) parts.push_back(Intersection(held, range));
  }
  return parts;
}

std::vector<ByteRange> RangeSet::Missing(ByteRange range) const {
  std::vector<ByteRange> gaps;
  for (const ByteRange held : ranges_) {
    if (!Overlap(held, range)) continue;
    if (held.begin > range.begin) gaps.push_back({range.begin, held.begin});
    range.begin = held.end;
  }
  if (!range.Empty()) gaps.push_back(range);
  return gaps;
}

}  // namespace pbricks::runtime

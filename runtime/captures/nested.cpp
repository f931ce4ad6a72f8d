// Walks the program's data as the kernel's captures describe it: for each block of a holder, every slot that
// may hold a pointer. A slot need not be in use, as in an empty std::optional, so nothing that is found is
// trusted to be there: holders are read through a copy, and so is all that is packed later.
#include "runtime/captures/nested.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/memory/readable.hpp"

namespace pbricks::runtime {
namespace {

/// Blocks this close travel with what lies between, which keeps the table short.
constexpr std::int64_t kWidestGap = 1024;
/// A larger block is probed before any room is set aside for it.
constexpr std::int64_t kLargestUnprobed = 1 << 16;

std::int64_t SlotBytes(const ir::Capture& capture) {
  return capture.kind == ir::CaptureKind::kPointer ? sizeof(void*) : 2 * sizeof(void*);
}

std::optional<ByteRange> AddressesBehind(const ir::Capture& capture, std::array<std::int64_t, 2> slot,
                                         const Residents& residents) {
  const auto [pointer, extent] = slot;
  if (!IsMappable(pointer)) return ByteRange{};
  if (capture.kind == ir::CaptureKind::kVector) return VectorBetween(pointer, extent);
  if (capture.kind == ir::CaptureKind::kSpan) {
    std::int64_t bytes = 0;
    const bool overflows =
        __builtin_mul_overflow(extent, capture.size, &bytes) || !IsMappable(bytes | kPageBytes);
    return overflows ? ByteRange{} : VectorBetween(pointer, pointer + bytes);
  }
  if (capture.size != 0) return ByteRange{pointer, pointer + capture.size};
  const ResidentRange* resident = residents.Find({pointer, pointer + 1});
  return resident != nullptr ? std::optional(resident->addresses) : std::nullopt;
}

/// False if some pointer has no known extent.
bool AddPointees(const ir::Capture& capture, const Pointee& holder, const Residents& residents,
                 std::vector<Pointee>& pointees) {
  std::vector<std::byte> bytes(Length(holder.addresses));
  CopyReadable(bytes.data(), holder.addresses);
  std::int64_t at = holder.start + capture.offset - holder.addresses.begin;
  if (capture.stride != 0) at = (at % capture.stride + capture.stride) % capture.stride;
  for (; at >= 0 && at + SlotBytes(capture) <= std::ssize(bytes);
       at = capture.stride != 0 ? at + capture.stride : -1) {
    std::array<std::int64_t, 2> slot{};
    std::memcpy(slot.data(), &bytes[at], SlotBytes(capture));
    const std::optional<ByteRange> addresses = AddressesBehind(capture, slot, residents);
    if (!addresses) return false;
    const bool is_there =
        Length(*addresses) <= kLargestUnprobed || IsReadable({addresses->end - 1, addresses->end});
    if (!addresses->Empty() && is_there) pointees.push_back({slot[0], *addresses});
  }
  return true;
}

}  // namespace

ByteRange VectorBetween(std::int64_t begin, std::int64_t end) {
  constexpr std::int64_t kLargest = std::int64_t{1} << 44;
  return IsMappable(begin) && begin < end && end - begin < kLargest ? ByteRange{begin, end} : ByteRange{};
}

std::optional<std::vector<ByteRange>> FindNestedMemory(
    const ir::Kernel& kernel, const std::function<std::optional<Pointee>(const ir::Capture&)>& shared,
    const Residents& residents, Counters& counters) {
  std::vector<std::vector<Pointee>> pointees(kernel.captures.size());
  std::vector<ByteRange> found;
  for (std::size_t index = 0; index < pointees.size(); ++index) {
    const ir::Capture& capture = kernel.captures[index];
    if (capture.kind == ir::CaptureKind::kUnknown) return std::nullopt;
    if (capture.holder < 0) continue;
    std::vector<Pointee>& holders = pointees[capture.holder];
    if (kernel.captures[capture.holder].object >= 0) {
      const std::optional<Pointee> holder = shared(kernel.captures[capture.holder]);
      if (!holder) return std::nullopt;
      holders = {*holder};
    }
    for (const Pointee& holder : holders) {
      residents.BringHome(holder.addresses, false, counters);
      if (!AddPointees(capture, holder, residents, pointees[index])) return std::nullopt;
    }
    for (const Pointee& pointee : pointees[index]) found.push_back(pointee.addresses);
  }
  return found;
}

std::vector<Segment> Pack(std::vector<ByteRange> ranges) {
  std::erase_if(ranges, [](ByteRange range) { return range.Empty(); });
  std::ranges::sort(ranges, {}, &ByteRange::begin);
  std::vector<Segment> segments;
  for (const ByteRange range : ranges) {
    const Segment last = segments.empty() ? Segment{} : segments.back();
    if (!segments.empty() && range.begin <= last.begin + last.bytes + kWidestGap) {
      segments.back().bytes = std::max(last.bytes, range.end - last.begin);
    } else {
      const std::int64_t free = (last.offset + last.bytes + kWidestAlignment - 1) & -kWidestAlignment;
      segments.push_back({range.begin, Length(range), free + range.begin % kWidestAlignment});
    }
  }
  if (segments.empty()) segments.emplace_back();
  return segments;
}

}  // namespace pbricks::runtime

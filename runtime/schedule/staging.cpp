// A footprint is a hull. It may cover bytes that are unmapped, read-only, or being changed by another thread,
// so a device's results cannot simply be copied over it. As distributed shared memory does with its pages, we
// keep a twin of what went to the device, and write back only what differs from the twin.
#include "runtime/schedule/staging.hpp"

#include <algorithm>
#include <cstring>

#include "ir/definitions.hpp"
#include "runtime/host/cores.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/memory/readable.hpp"

namespace pbricks::runtime {
namespace {

/// The bytes that one core takes at a time.
constexpr std::int64_t kPiece = 1 << 20;

void ForPieces(std::span<const Segment> segments, const std::function<void(const Segment&)>& visit) {
  std::vector<Segment> pieces;
  for (const Segment& segment : segments) {
    for (std::int64_t at = 0; at < segment.bytes; at += kPiece)
      pieces.push_back({segment.begin + at, std::min(kPiece, segment.bytes - at), segment.offset + at});
  }
  if (pieces.empty()) return;
  OnAllCores(std::ssize(pieces), false, [&](std::int64_t begin, std::int64_t end) {
    std::for_each(pieces.begin() + begin, pieces.begin() + end, visit);
  });
}

/// The largest size of aligned words that each of the kernel's writes to a parameter replaces whole.
std::int64_t WrittenWordBytes(const ir::Kernel& kernel, int parameter) {
  std::int64_t bytes = sizeof(std::uint64_t);
  ir::Walk(kernel.body, [&](const ir::Instruction& write) {
    if (!ir::IsAccess(write) || write.op == ir::Op::kLoad) return;
    const ir::Object& object = kernel.objects[write.a];
    if (object.kind != ir::ObjectKind::kStream || object.parameter != parameter) return;
    bytes = std::min<std::int64_t>(
        bytes, write.op == ir::Op::kStore ? write.b : ir::ByteWidth(ir::AccessType(kernel, write)));
  });
  return bytes;
}

template <std::int64_t kWord>
void CopyChanges(const Segment& piece, const std::byte* now, const std::byte* before) {
  // A word that straddles two pieces belongs to the first.
  for (std::int64_t at = -piece.offset & (kWord - 1); at < piece.bytes; at += kWord) {
    if (std::memcmp(now + piece.offset + at, before + piece.offset + at, kWord) != 0)
      std::memcpy(PointerTo(piece.begin + at), now + piece.offset + at, kWord);
  }
}

}  // namespace

Staging::Staging(Job& job, const ir::Box& box, const Route& route) : job_(job) {
  if (route.tier != Tier::kJit || job.deferred.kernel == nullptr) return;
  const bool travels =
      std::ranges::any_of(route.stops, [](const Stop& stop) { return stop.place->device != nullptr; });
  const auto is_staged = [&](const Operand& operand) {
    return operand.captured == Captured::kPacked ||
           (travels && operand.captured != Captured::kNo && operand.host != nullptr && operand.twin < 0);
  };
  if (std::ranges::none_of(job.operands, is_staged)) return;
  const Reaches reaches = ReachFinder(job)(box);
  try {
    for (int parameter = 0; parameter < std::ssize(job.operands); ++parameter) {
      if (is_staged(job.operands[parameter])) Stage(parameter, reaches[parameter]);
    }
  } catch (...) {
    Restore();
    throw;
  }
}

Staging::~Staging() { Restore(); }

void Staging::Restore() {
  for (Entry& entry : entries_) job_.operands[entry.parameter] = std::move(entry.original);
}

void Staging::Stage(int parameter, const Reach& reach) {
  Operand& operand = job_.operands[parameter];
  Entry& entry = entries_.emplace_back(Entry{parameter, operand});
  std::vector<Segment> needed;
  if (operand.segments) {
    needed = *operand.segments;
    if (!reach.written.Empty()) entry.written = needed;
  } else {
    const std::int64_t first = reach.held.begin & -kWidestAlignment;
    const auto segment = [&](ByteRange bytes) {
      return Segment{AddressOf(entry.original.host) + bytes.begin, Length(bytes), bytes.begin - first};
    };
    if (!reach.needed.Empty()) needed = {segment(reach.needed)};
    if (!reach.written.Empty()) entry.written = {segment(reach.written)};
    operand.host += first;
    operand.origin += first;
    operand.bytes = reach.held.end - first;
    if (entry.written.empty() && operand.captured == Captured::kExact) return;
  }
  entry.copy = HostBlock(operand.bytes + kWidestAlignment);
  if (!entry.written.empty() && !needed.empty()) entry.before = HostBlock(operand.bytes + kWidestAlignment);
  operand.host = entry.copy.Data();
  ForPieces(needed, [&](const Segment& piece) {
    std::byte* to = entry.copy.Data() + piece.offset;
    if (operand.captured == Captured::kExact) {
      std::memcpy(to, PointerTo(piece.begin), piece.bytes);
    } else {
      CopyReadable(to, {piece.begin, piece.begin + piece.bytes});
    }
    if (entry.before.Data() != nullptr) std::memcpy(entry.before.Data() + piece.offset, to, piece.bytes);
  });
}

void Staging::Deliver() const {
  for (const Entry& entry : entries_) {
    if (entry.written.empty()) continue;
    const std::int64_t word = WrittenWordBytes(job_.kernel->Ir(), entry.parameter);
    const auto copy_changes = word == 8   ? CopyChanges<8>
                              : word == 4 ? CopyChanges<4>
                              : word == 2 ? CopyChanges<2>
                                          : CopyChanges<1>;
    ForPieces(entry.written, [&](const Segment& piece) {
      if (entry.before.Data() != nullptr) return copy_changes(piece, entry.copy.Data(), entry.before.Data());
      std::memcpy(PointerTo(piece.begin), entry.copy.Data() + piece.offset, piece.bytes);
    });
  }
}

}  // namespace pbricks::runtime

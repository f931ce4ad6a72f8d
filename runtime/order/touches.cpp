// Each thread remembers the parts of the last few storages that it has brought home. One counter for the
// whole process makes all those memories stale, so that a launch pays a single increment for them.
#include "runtime/order/touches.hpp"

#include <array>
#include <atomic>

#include "runtime/order/residents.hpp"

namespace pbricks::runtime {
namespace {

/// A write to one element makes this much stale on the devices.
constexpr std::int64_t kChunk = 1 << 16;

struct Recent {
  const Storage* storage = nullptr;
  std::uint64_t era = 0;
  std::byte* host = nullptr;
  ByteRange writable;
};

constinit std::atomic<std::uint64_t> era = 1;
constinit std::atomic<int> wide_touches = 0;
constinit thread_local std::array<Recent, 61> recents;

}  // namespace

std::byte* Touch(Storage& storage, ByteRange bytes, bool for_writing) {
  Recent& recent = recents[reinterpret_cast<std::uintptr_t>(&storage) % recents.size()];
  const std::uint64_t now = era.load(std::memory_order_acquire);
  const bool is_known = recent.storage == &storage && recent.era == now;
  if (is_known && (!for_writing || Covers(recent.writable, bytes))) return recent.host;
  Counters ignored;
  std::byte* host = is_known ? recent.host : BringHome(storage, storage.All(), false, ignored);
  ByteRange writable;
  if (for_writing) {
    const bool is_wide = wide_touches > 0 || storage.IsOnlyOnHost();
    writable = Intersection(
        storage.All(),
        is_wide ? storage.All() : ByteRange{bytes.begin & -kChunk, (bytes.end + kChunk - 1) & -kChunk});
    BringHome(storage, writable, true, ignored);
  }
  recent = {&storage, now, host, writable};
  return host;
}

void ForgetTouches() { era.fetch_add(1, std::memory_order_acq_rel); }

WideTouches::WideTouches() {
  ++wide_touches;
  ForgetTouches();
}

WideTouches::~WideTouches() { --wide_touches; }

}  // namespace pbricks::runtime

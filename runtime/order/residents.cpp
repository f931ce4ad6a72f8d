#include "runtime/order/residents.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "pbricks/errors.hpp"
#include "runtime/memory/readable.hpp"
#include "runtime/order/operation.hpp"

namespace pbricks::runtime {
namespace {

using Ranges = std::vector<ResidentRange>;

struct Registry {
  std::mutex mutex;
  /// It is replaced, never changed, so a launch can keep it without the lock.
  std::shared_ptr<const Ranges> ranges;
};

/// Never destroyed: a static Resident may end at any time.
Registry& GetRegistry() {
  static auto* const kRegistry = new Registry;
  return *kRegistry;
}

constinit std::atomic<bool> has_ranges = false;
constinit std::atomic<bool> is_scrambled = false;
/// How many launches may have taken ranges away, and how many of those the host has since made good.
constinit std::atomic<std::uint64_t> departures = 0;
constinit std::atomic<std::uint64_t> returns = 0;

void Publish(Ranges ranges) {
  has_ranges = !ranges.empty();
  GetRegistry().ranges = ranges.empty() ? nullptr : std::make_shared<const Ranges>(std::move(ranges));
}

/// Its own inverse. It turns ordinary numbers into huge or tiny ones.
void Flip(bool scrambles) {
  if (is_scrambled == scrambles) return;
  Registry& registry = GetRegistry();
  const std::scoped_lock lock(registry.mutex);
  if (is_scrambled == scrambles) return;
  for (const ResidentRange& range :
       registry.ranges ? std::span(*registry.ranges) : std::span<const ResidentRange>()) {
    if (!range.may_scramble) continue;
    for (std::byte& byte : std::span(PointerTo(range.addresses.begin), Length(range.addresses)))
      byte ^= std::byte{0x5a};
  }
  is_scrambled = scrambles;
}

}  // namespace

std::byte* BringHome(Storage& storage, ByteRange bytes, bool for_writing, Counters& counters) {
  Operation::AwaitUsers(storage, for_writing);
  std::byte* host = storage.Fetch(bytes, counters);
  if (for_writing) storage.MarkWritten(nullptr, bytes);
  return host;
}

Residents Residents::Now() {
  Residents residents;
  if (!has_ranges.load(std::memory_order_acquire)) return residents;
  const std::scoped_lock lock(GetRegistry().mutex);
  residents.ranges_ = GetRegistry().ranges;
  return residents;
}

void Residents::Add(std::span<ResidentRange> ranges) {
  Unscramble();
  const std::scoped_lock lock(GetRegistry().mutex);
  Ranges all = GetRegistry().ranges ? *GetRegistry().ranges : Ranges();
  for (ResidentRange& range : ranges) {
    range.storage =
        std::make_shared<Storage>(std::span(PointerTo(range.addresses.begin), Length(range.addresses)));
    all.push_back(range);
  }
  std::ranges::sort(all, {}, [](const ResidentRange& range) { return range.addresses.begin; });
  const auto clash = std::ranges::adjacent_find(all, Overlap, &ResidentRange::addresses);
  if (clash != all.end()) {
    throw ArgumentError(std::to_string(Length(Intersection(clash[0].addresses, clash[1].addresses))) +
                        " bytes would be Resident twice; give each range to one Resident, once");
  }
  Publish(std::move(all));
}

void Residents::Remove(std::span<const ResidentRange> ranges) {
  Unscramble();
  const std::scoped_lock lock(GetRegistry().mutex);
  Ranges rest = *GetRegistry().ranges;
  for (const ResidentRange& range : ranges)
    std::erase_if(rest, [&](const ResidentRange& other) { return other.storage == range.storage; });
  Publish(std::move(rest));
}

void Residents::Scramble() { Flip(true); }
void Residents::Unscramble() { Flip(false); }

const ResidentRange* Residents::Find(ByteRange addresses) const {
  if (IsEmpty() || addresses.Empty()) return nullptr;
  const auto found = std::ranges::upper_bound(*ranges_, addresses.begin, {},
                                              [](const ResidentRange& range) { return range.addresses.end; });
  return found != ranges_->end() && Covers(found->addresses, addresses) ? &*found : nullptr;
}

void Residents::NoteDeparture() { ++departures; }
bool Residents::AreAllHome() { return returns == departures; }

void Residents::BringHome(ByteRange addresses, bool for_writing, Counters& counters) const {
  if (IsEmpty() || AreAllHome()) return;
  auto range = std::ranges::upper_bound(*ranges_, addresses.begin, {},
                                        [](const ResidentRange& one) { return one.addresses.end; });
  for (; range != ranges_->end() && range->addresses.begin < addresses.end; ++range) {
    runtime::BringHome(*range->storage,
                       Shifted(Intersection(addresses, range->addresses), -range->addresses.begin),
                       for_writing, counters);
  }
}

void Residents::BringAllHome(bool for_writing, Counters& counters) const {
  const std::uint64_t before = departures;
  BringHome(kMappable, for_writing, counters);
  if (for_writing && !IsEmpty()) returns = before;
}

}  // namespace pbricks::runtime

// Least-significant-digit radix sort. For each byte of the keys it counts the digits of every chunk,
// scans the counts, and moves each chunk's keys to where the scan says.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

#include "pbricks/algorithms/scan.hpp"

namespace pbricks::detail {

inline constexpr int kDigits = 256;
static_assert(kDigits == kGroup, "each item of a group looks after one digit");

template <class K>
concept RadixKey =
    (std::is_integral_v<K> && sizeof(K) <= 8) || std::is_same_v<K, float> || std::is_same_v<K, double>;

/// One byte of an unsigned number that orders like the key.
template <class K>
struct DigitOf {
  using Bits = BitsOf<K>;
  static constexpr Bits kSign = Bits{1} << (8 * sizeof(K) - 1);

  int shift;
  Bits flip;  ///< All ones for a descending order.

  int operator()(K key) const { return static_cast<int>(Ordered(key) >> shift & (kDigits - 1)); }

  /// A key that no other comes after.
  K Last() const {
    if constexpr (std::is_floating_point_v<K>) {
      return std::numeric_limits<K>::quiet_NaN();
    } else {
      return flip != 0 ? std::numeric_limits<K>::min() : std::numeric_limits<K>::max();
    }
  }

  Bits Ordered(K key) const {
    const auto bits = std::bit_cast<Bits>(key);
    if constexpr (std::is_floating_point_v<K>) {
      const Bits magnitude = bits & ~kSign;
      if (magnitude > std::bit_cast<Bits>(std::numeric_limits<K>::infinity())) return ~Bits{0};
      // The two zeros are equal keys.
      return ((bits & kSign) != 0 ? kSign - magnitude : kSign + magnitude) ^ flip;
    } else {
      return static_cast<Bits>(bits ^ (std::is_signed_v<K> ? kSign : 0) ^ flip);
    }
  }
};

/// The counts are laid out by digit, then by chunk, so that their scan gives each chunk's starts.
template <class K>
struct CountDigits {
  DigitOf<K> digit_of;

  void operator()(GroupItem item, GroupArray<std::uint32_t> own, GatherStream<K> keys, std::int64_t length,
                  ScatterStream<std::int64_t> counts) const {
    VisitAll(item, keys, ChunkOf(item, length, keys.Size()), [&](K key) { own.AtomicAdd(digit_of(key), 1); });
    item.Barrier();
    for (int digit = item.LocalIndex(); digit < kDigits; digit += item.GroupSize()) {
      counts[digit * item.GroupCount() + item.GroupIndex()] = own[digit];
    }
  }
};

/// The same for a device. `before` also gets, by tile and then by digit, the counts of the chunk's earlier
/// tiles. So each tile can be moved by a group of its own, and tiles that run together write side by side.
template <int Tile, class K>
struct CountByTiles {
  DigitOf<K> digit_of;

  void operator()(GroupItem item, GroupArray<std::uint32_t> own, GatherStream<K> keys, std::int64_t length,
                  ScatterStream<std::int64_t> counts, ScatterStream<std::uint32_t> before) const {
    const int digit = item.LocalIndex();
    const Stretch chunk = ChunkOf(item, length, keys.Size());
    std::uint32_t total = 0;
    // Two rows of counters take turns, so that one barrier a tile is enough.
    int row = 0;
    for (std::int64_t first = chunk.begin; first < chunk.end; first += Tile, row ^= kDigits) {
      VisitAll(item, keys, {first, std::min(first + Tile, chunk.end)},
               [&](K key) { own.AtomicAdd(row + digit_of(key), 1); });
      item.Barrier();
      before[first / Tile * kDigits + digit] = total;
      total += std::exchange(own[row + digit], 0);
    }
    counts[digit * item.GroupCount() + item.GroupIndex()] = total;
  }
};

/// For a group of one item.
template <class K, class... V>
struct MoveSerially {
  DigitOf<K> digit_of;

  void operator()(GroupItem item, GroupArray<std::int64_t> next, std::int64_t length,
                  GatherStream<std::int64_t> starts, GatherStream<K> keys, GatherStream<V>... values,
                  ScatterStream<K> new_keys, ScatterStream<V>... new_values) const {
    for (int digit = 0; digit < kDigits; ++digit)
      next[digit] = starts[digit * item.GroupCount() + item.GroupIndex()];
    const Stretch chunk = ChunkOf(item, length, keys.Size());
    for (std::int64_t from = chunk.begin; from < chunk.end; ++from) {
      const K key = keys[from];
      const std::int64_t to = next[digit_of(key)]++;
      new_keys[to] = key;
      ((new_values[to] = values[from]), ...);
    }
  }
};

/// Sorts each tile by digit in the group's memory first, so that neighbouring items write
/// neighbouring slots.
template <int Each, class K, class... V>
struct MoveTile {
  static constexpr int kTile = kGroup * Each;
  /// The sub-groups that rank keys, each with counters of its own.
  static constexpr int kMostParts = 8;

  DigitOf<K> digit_of;

  void operator()(GroupItem item, GroupArray<int> counters, GroupArray<std::int64_t> shifts,
                  GroupArray<K> tile, GroupArray<std::uint16_t> origins, int tiles_in_chunk,
                  GatherStream<std::int64_t> starts, GatherStream<std::uint32_t> before, GatherStream<K> keys,
                  GatherStream<V>... values, ScatterStream<K> new_keys,
                  ScatterStream<V>... new_values) const {
    const SubGroup lanes = item.SubGroup();
    const int local = item.LocalIndex(), width = lanes.Size();
    const int parts = std::min(kMostParts, kGroup / width), part = local / width;
    const int step = parts * width * Each, own = part * width * Each + lanes.Lane();
    const Stretch chunk = ChunkOf(item, kTile, keys.Size());
    const auto number = static_cast<std::uint32_t>(item.GroupIndex());
    std::int64_t next = starts[local * (starts.Size() / kDigits) + number / tiles_in_chunk] +
                        before[item.GroupIndex() * kDigits + local];

    // Only sub-groups of under 32 lanes need more than one round.
    for (std::int64_t first = chunk.begin; first < chunk.end; first += step) {
      const int count = static_cast<int>(std::min<std::int64_t>(chunk.end - first, step));
      K held[Each]{};
      int ranks[Each]{};
      if (part < parts) {
        // What pads the last tile sorts after every key, and is never written.
        const int left = count - own;
        Repeat<Each>(
            [&](int k) { held[k] = k * width < left ? keys[first + own + k * width] : digit_of.Last(); });
        Repeat<Each>([&](int k) { ranks[k] = Rank(lanes, counters, part, digit_of(held[k])); });
      }
      item.Barrier();
      const auto [start, total] = ScanCounters(item, counters, parts);
      shifts[local] = next - start;
      next += total;
      item.Barrier();
      Repeat<Each>([&](int k) {
        if (part >= parts) return;
        const int slot = counters[part * kDigits + digit_of(held[k])] + ranks[k];
        tile[slot] = held[k];
        if constexpr (sizeof...(V) > 0) origins[slot] = static_cast<std::uint16_t>(own + k * width);
      });
      item.Barrier();
      const auto target = [&](int slot) { return shifts[digit_of(tile[slot])] + slot; };
      WriteTile(local, count, target, new_keys, [&](int slot) { return tile[slot]; });
      (WriteTile(local, count, target, new_values, [&](int slot) { return values[first + origins[slot]]; }),
       ...);
      if (step == kTile) return;
      for (int row = 0; row < parts; ++row) counters[row * kDigits + local] = 0;
      item.Barrier();
    }
  }

  template <class T, class Target, class Source>
  static void WriteTile(int local, int count, const Target& target, const ScatterStream<T>& out,
                        const Source& source) {
    if (count < kTile || sizeof(T) > 8) {
      for (int slot = local; slot < count; slot += kGroup) out[target(slot)] = source(slot);
      return;
    }
    // Reads that precede every write, and have no conditions, overlap.
    [&]<int... Steps>(std::integer_sequence<int, Steps...>) {
      const T batch[] = {source(local + Steps * kGroup)...};
      ((out[target(local + Steps * kGroup)] = batch[Steps]), ...);
    }(std::make_integer_sequence<int, Each>{});
  }

  /// How many earlier keys of this sub-group have the same digit.
  static int Rank(const SubGroup& lanes, const GroupArray<int>& counters, int part, int digit) {
    // A GPU's registers have 32 bits.
    return lanes.Size() <= 32 ? RankAs<std::uint32_t>(lanes, counters, part, digit)
                              : RankAs<std::uint64_t>(lanes, counters, part, digit);
  }

  template <class Mask>
  static int RankAs(const SubGroup& lanes, const GroupArray<int>& counters, int part, int digit) {
    auto peers = static_cast<Mask>(~std::uint64_t{0} >> (64 - lanes.Size()));
    Repeat<8>([&](int bit) {
      const int at_sign = digit << (31 - bit);
      peers &= ~(static_cast<Mask>(lanes.Ballot(at_sign < 0)) ^ static_cast<Mask>(at_sign >> 31));
    });
    const int lower = std::popcount(peers & ((Mask{1} << lanes.Lane()) - 1));
    const int leader = (static_cast<int>(std::bit_width(peers)) - 1) & (lanes.Size() - 1);
    const int earlier = lanes.Lane() == leader ? counters.AtomicAdd(part * kDigits + digit, lower + 1) : 0;
    return lanes.Shuffle(earlier, leader) + lower;
  }

  /// Turns the counts of the item's digit into slots of the tile. Gives the digit's first slot and count.
  static std::pair<int, int> ScanCounters(const GroupItem& item, const GroupArray<int>& counters, int parts) {
    int before[kMostParts]{};
    int total = 0;
    Repeat<kMostParts>([&](int part) {
      before[part] = total;
      if (part < parts) total += counters[part * kDigits + item.LocalIndex()];
    });
    const int start = item.ExclusiveSum(total);
    Repeat<kMostParts>([&](int part) {
      if (part < parts) counters[part * kDigits + item.LocalIndex()] = start + before[part];
    });
    return {start, total};
  }
};

/// Runs one pass of a sort from the streams into spares, and exchanges the two. So the streams hold
/// all of their elements even after a pass has failed.
template <class... T>
class SortBuffers {
 public:
  explicit SortBuffers(Stream<T>&... streams)
      : streams_(streams...), spares_(Stream<T>(streams.GetShape())...) {}

  template <class... Args>
  void Pass(Passes& passes, Args&&... args) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      passes.Run(std::forward<Args>(args)..., std::get<I>(streams_)..., std::get<I>(spares_)...);
    }(std::index_sequence_for<T...>{});
    Swap();
  }

  /// After a pass, this takes it back.
  void Swap() {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      (std::swap(std::get<I>(streams_), std::get<I>(spares_)), ...);
    }(std::index_sequence_for<T...>{});
  }

 private:
  std::tuple<Stream<T>&...> streams_;
  std::tuple<Stream<T>...> spares_;
};

/// The keys an item takes from a tile, within what the counters leave of 32 KiB.
template <class K, class... V>
inline constexpr int kKeysEach = std::min<int>(16, 80 / (sizeof(K) + (sizeof...(V) > 0 ? 2 : 0)));

template <class K, class... V>
void RadixSort(Passes& passes, bool descending, Stream<K>& keys, Stream<V>&... values) {
  using Tiled = MoveTile<kKeysEach<K, V...>, K, V...>;
  const Chunks chunks = passes.Divide(keys.Size(), Tiled::kTile);
  Stream<std::int64_t> counts(Shape{kDigits * chunks.Count()}), starts(counts.GetShape());
  const Shape tiles{DivideUp(keys.Size(), Tiled::kTile)};
  Stream<std::uint32_t> before(Shape{passes.OnHost() ? 0 : kDigits * tiles.Size()});
  SortBuffers<K, V...> buffers(keys, values...);
  for (int shift = 0; shift < 8 * static_cast<int>(sizeof(K)); shift += 8) {
    const DigitOf<K> digit_of{shift, static_cast<BitsOf<K>>(descending ? -1 : 0)};
    if (passes.OnHost()) {
      passes.Run(CountDigits<K>{digit_of}, chunks.groups, Shape{kDigits}, keys, chunks.length, counts);
    } else {
      passes.Run(CountByTiles<Tiled::kTile, K>{digit_of}, chunks.groups, Shape{2 * kDigits}, keys,
                 chunks.length, counts, before);
    }
    ScanInTwoPasses<true>(passes, counts, starts, std::int64_t{0}, std::plus<>{});
    if (passes.OnHost()) {
      buffers.Pass(passes, MoveSerially<K, V...>{digit_of}, chunks.groups, Shape{kDigits}, chunks.length,
                   starts);
    } else {
      buffers.Pass(passes, Tiled{digit_of}, Groups{tiles, Shape{kGroup}}, Shape{Tiled::kMostParts * kDigits},
                   Shape{kDigits}, Shape{Tiled::kTile}, Shape{sizeof...(V) > 0 ? Tiled::kTile : 1},
                   static_cast<int>(chunks.length / Tiled::kTile), starts, before);
    }
  }
}

}  // namespace pbricks::detail

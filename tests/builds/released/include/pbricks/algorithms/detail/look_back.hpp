// A scan that reads its input once. Each group publishes its tile's total, gathers those before it,
// and publishes the prefix. It depends on no other group: what stays missing, it computes itself.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <type_traits>

#include "pbricks/algorithms/detail/tile.hpp"

namespace pbricks::detail {

/// The value must share one atomic word with its state. And the joins' grouping varies from run to
/// run, which rounding would show.
template <class T>
inline constexpr bool kMayLookBack = std::is_integral_v<T> && sizeof(T) <= 4;

template <class T, class Op, bool Exclusive>
struct LookBackScan {
  using OwnTile = Tile<T, T, Op>;
  enum State : std::uint32_t { kMissing, kTotal, kPrefix };

  Op op;
  T initial;
  /// Reads of a missing word before its tile is computed here. They take about as long as that does.
  int attempts = 200;

  /// `parts` has a slot more than the tile needs, and `board` a zeroed word for each tile.
  void operator()(GroupItem item, GroupArray<T> parts, GatherStream<T> in, ScatterStream<std::uint64_t> board,
                  ScatterStream<T> out) const {
    const std::int64_t number = item.GroupIndex();
    const OwnTile tile(item, parts, in, number * OwnTile::kSize, in.Size(), std::identity{}, op);
    const bool leads = item.LocalIndex() == 0;
    if (leads) board.AtomicExchange(number, Word(number == 0 ? kPrefix : kTotal, tile.Total()));
    if (number > 0 && item.LocalIndex() < item.SubGroup().Size()) {
      const T before = LookBack(item.SubGroup(), in, board, number);
      if (leads) {
        board.AtomicExchange(number, Word(kPrefix, static_cast<T>(op(before, tile.Total()))));
        parts[kGroup] = before;
      }
    }
    item.Barrier();
    const Partial<T> carry = Partial<T>{initial, Exclusive}.Then(Partial<T>{parts[kGroup], number > 0}, op);
    tile.Finish(carry,
                [&](std::int64_t index, T, T before, T after) { out[index] = Exclusive ? before : after; });
  }

  static std::uint64_t Word(State state, T value) {
    return std::uint64_t{state} << 32 | static_cast<std::uint32_t>(value);
  }

  /// Gives lane 0 the join of all tiles before `number`.
  T LookBack(const SubGroup& lanes, const GatherStream<T>& in, const ScatterStream<std::uint64_t>& board,
             std::int64_t number) const {
    Partial<T> later;
    for (std::int64_t tile = number - 1 - lanes.Lane();; tile -= lanes.Size()) {
      const std::uint64_t word = tile >= 0 ? Read(in, board, tile) : 0;
      const std::uint64_t prefixes = lanes.Ballot(word >> 32 == kPrefix);
      const int last = std::min(std::countr_zero(prefixes), lanes.Size() - 1);
      T running = static_cast<T>(static_cast<std::uint32_t>(word));
      Repeat<6>([&](int step) {
        if (1 << step >= lanes.Size()) return;
        const T earlier = lanes.ShuffleDown(running, 1 << step);
        if (lanes.Lane() + (1 << step) <= last) running = static_cast<T>(op(earlier, running));
      });
      if (lanes.Lane() == 0) later = Partial<T>{running, true}.Then(later, op);
      if (prefixes != 0) return later.value;
    }
  }

  std::uint64_t Read(const GatherStream<T>& in, const ScatterStream<std::uint64_t>& board,
                     std::int64_t tile) const {
    for (int attempt = 0; attempt < attempts; ++attempt) {
      if (const std::uint64_t word = board.AtomicOr(tile, 0); word != 0) return word;
    }
    const std::int64_t first = tile * OwnTile::kSize;
    T total = in[first];
    for (int offset = 1; offset < OwnTile::kSize; ++offset)
      total = static_cast<T>(op(total, in[first + offset]));
    return Word(tile == 0 ? kPrefix : kTotal, total);
  }
};

}  // namespace pbricks::detail

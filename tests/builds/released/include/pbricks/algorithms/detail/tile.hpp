// A group's scan of its chunk, for any associative operator. It needs no identity, never swaps the
// operands, and gives the operator nothing but joins of consecutive elements.
#pragma once

#include <algorithm>
#include <cstdint>

#include "pbricks/algorithms/detail/chunk.hpp"
#include "pbricks/algorithms/detail/passes.hpp"

namespace pbricks::detail {

/// The join of some elements, perhaps of none.
template <class T>
struct Partial {
  T value{};
  bool present = false;

  template <class Op>
  Partial Then(const T& next, const Op& op) const {
    return {present ? static_cast<T>(op(value, next)) : next, true};
  }
  template <class Op>
  Partial Then(const Partial& next, const Op& op) const {
    return next.present ? Then(next.value, op) : *this;
  }
};

/// A larger element would overflow a group's memory.
template <class T>
inline constexpr bool kFitsTile = sizeof(T) <= 64;

/// Elements that a group holds in registers, as values of type T. Each sub-group has a consecutive
/// part, which it reads in rounds of one run a lane, so that its accesses are wide and adjacent.
/// An item's values fill about 16 registers.
template <class In, class T, class Op>
class Tile {
  static constexpr int kRun = std::min(kRunOf<In>, 4 * kRunOf<T>);
  static constexpr int kRounds =
      std::max<int>(64 / (kRun * std::max({sizeof(In), sizeof(T), sizeof(int)})), 1);

 public:
  static constexpr int kSize = kGroup * kRounds * kRun;

  /// Takes the tile at `first`, a multiple of kSize. `parts` has kGroup slots, and is free again after
  /// the next barrier.
  template <class Map>
  Tile(const GroupItem& item, const GroupArray<T>& parts, const GatherStream<In>& in, std::int64_t first,
       std::int64_t end, const Map& map, const Op& op)
      : op_(op),
        first_(first / kRun * kRun),
        count_(static_cast<int>(std::min<std::int64_t>(end - first, kSize))),
        width_(item.SubGroup().Size()),
        lane_(item.LocalIndex() & (width_ - 1)),
        part_(item.LocalIndex() / width_) {
    ForEachSlot([&](int slot) {
      elements_[slot] = in[first_ + Offset(slot)];
      values_[slot] = map(elements_[slot]);
    });
    const T own = ScanPart(item.SubGroup());
    if (lane_ == 0) parts[part_] = own;
    item.Barrier();
    total_ = parts[0];
    for (int part = 1; part < kGroup / width_; ++part) {
      if (part == part_) before_part_ = {total_, true};
      total_ = Join(total_, parts[part], part * width_ * kRounds * kRun);
    }
  }

  const T& Total() const { return total_; }

  /// Calls emit(index, element, before, after) for the item's elements, with `carry` joined in front.
  template <class Emit>
  void Finish(const Partial<T>& carry, const Emit& emit) const {
    Partial<T> lead;
    T after{};
    ForEachSlot([&](int slot) {
      if (slot % kRun == 0) lead = carry.Then(before_part_, op_).Then(before_run_[slot / kRun], op_);
      const T before = slot % kRun == 0 ? lead.value : after;
      after = lead.Then(values_[slot], op_).value;
      emit(first_ + Offset(slot), elements_[slot], before, after);
    });
  }

 private:
  int RunOffset(int round, int lane) const { return ((part_ * kRounds + round) * width_ + lane) * kRun; }
  int Offset(int slot) const { return RunOffset(slot / kRun, lane_) + slot % kRun; }

  /// Only accesses without a condition of their own can merge.
  template <class Body>
  void ForEachSlot(const Body& body) const {
    if (count_ == kSize) return Repeat<kRounds * kRun>(body);
    Repeat<kRounds * kRun>([&](int slot) {
      if (Offset(slot) < count_) body(slot);
    });
  }

  /// `right` joins the elements from `offset` on, of which there may be none.
  T Join(const T& left, const T& right, int offset) const {
    return offset < count_ ? static_cast<T>(op_(left, right)) : left;
  }

  /// Scans each run, finds what precedes it in the part, and gives the part's total.
  T ScanPart(const SubGroup& lanes) {
    T total{};
    Repeat<kRounds>([&](int round) {
      Repeat<kRun - 1>([&](int step) {
        const int slot = round * kRun + step + 1;
        values_[slot] = Join(values_[slot - 1], values_[slot], Offset(slot));
      });
      T running = values_[round * kRun + kRun - 1];
      Repeat<6>([&](int step) {
        const int distance = 1 << step;
        if (distance >= width_) return;
        const T lower = lanes.ShuffleUp(running, distance);
        if (lane_ >= distance) running = Join(lower, running, RunOffset(round, lane_ - distance + 1));
      });
      const T lower = lanes.ShuffleUp(running, 1), all = lanes.Shuffle(running, width_ - 1);
      const int offset = RunOffset(round, 0);
      before_run_[round] = round == 0 ? Partial<T>{lower, lane_ > 0}
                                      : Partial<T>{lane_ > 0 ? Join(total, lower, offset) : total, true};
      total = round == 0 ? all : Join(total, all, offset);
    });
    return total;
  }

  const Op& op_;
  std::int64_t first_;
  int count_, width_, lane_, part_;
  In elements_[kRounds * kRun]{};
  T values_[kRounds * kRun]{};
  Partial<T> before_run_[kRounds];
  Partial<T> before_part_;
  T total_{};
};

inline constexpr auto kEmitNothing = [](const auto&...) {};

/// Calls emit(index, element, before, after) for the stretch, and gives `carry` joined with all of it.
/// A `Serial` group has one item.
template <bool Serial, class In, class T, class Map, class Op, class Emit>
Partial<T> ScanStretch(const GroupItem& item, const GroupArray<T>& parts, const GatherStream<In>& in,
                       Stretch stretch, Partial<T> carry, const Map& map, const Op& op, const Emit& emit) {
  if constexpr (Serial) {
    const auto step = [&](std::int64_t index, const Partial<T>& before) {
      const In element = in[index];
      carry = before.Then(static_cast<T>(map(element)), op);
      emit(index, element, before.value, carry.value);
    };
    if (stretch.begin < stretch.end) step(stretch.begin, Partial<T>(carry));
    for (std::int64_t index = stretch.begin + 1; index < stretch.end; ++index)
      step(index, {carry.value, true});
  } else {
    for (std::int64_t first = stretch.begin; first < stretch.end; first += Tile<In, T, Op>::kSize) {
      const Tile<In, T, Op> tile(item, parts, in, first, stretch.end, map, op);
      tile.Finish(carry, emit);
      carry = carry.Then(tile.Total(), op);
      item.Barrier();
    }
  }
  return carry;
}

template <bool Serial, class In, class T, class Map, class Op>
struct TotalChunks {
  Map map;
  Op op;

  void operator()(GroupItem item, GroupArray<T> parts, GatherStream<In> in, std::int64_t length,
                  ScatterStream<T> totals) const {
    const Stretch chunk = ChunkOf(item, length, in.Size());
    const T total = ScanStretch<Serial>(item, parts, in, chunk, Partial<T>{}, map, op, kEmitNothing).value;
    if (item.LocalIndex() == 0) totals[item.GroupIndex()] = total;
  }
};

/// Calls `run` with std::bool_constant<Serial> and the chunks that suit the provider.
template <class In, class T, class Op, class Run>
void InChunks(const Passes& passes, std::int64_t size, const Run& run) {
  if constexpr (kFitsTile<In> && kFitsTile<T>) {
    if (!passes.OnHost()) return run(std::false_type{}, passes.Divide(size, Tile<In, T, Op>::kSize));
  }
  Chunks chunks = passes.Divide(size, kGroup);
  chunks.groups.size = Shape{1};
  run(std::true_type{}, chunks);
}

}  // namespace pbricks::detail

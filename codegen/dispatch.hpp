#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "codegen/program.hpp"
#include "codegen/small_vector.hpp"

namespace pbricks::codegen {

/// One launch of compiled code: `teams` teams of Program::workers workers.
struct Dispatch {
  /// Indices into `words`; the first four take an axis added to them. With groups, they count groups.
  enum Word : std::uint8_t {
    kBegin = 0,
    kEnd = 3,
    kStep = 6,
    kTeams = 9,
    kFirstIndex = 12,
    kUnshared,
    kWords
  };

  /// The CPU's runtime sets this bit of kUnshared if no two threads touch the same memory of the parameter.
  static std::int64_t BitOf(int parameter) {
    return parameter < 63 ? std::int64_t{1} << parameter : INT64_MIN;
  }

  ir::Triple teams{1, 1, 1};
  std::array<std::int64_t, kWords> words{};
  ir::Extents domain;      ///< As it is walked, and as the words count.
  std::int64_t parts = 1;  ///< As in Workload.

  std::int64_t FlatIndex(const ir::Triple& at) const {
    return (at[2] * domain.lengths[1] + at[1]) * domain.lengths[0] + at[0];
  }
  std::int64_t TeamCount() const { return teams[0] * teams[1] * teams[2]; }
};

using Dispatches = SmallVector<Dispatch, 1>;

/// The dispatches that cover `box`, lowest elements first: one, unless a limit of the
/// hardware forces more. The box is not empty, has only whole groups, and has no gaps unless
/// Request::gapped allowed them. The plan depends on nothing else, so reductions repeat exactly.
/// If `spreads`, a CPU gets several teams even for little work.
Dispatches PlanDispatches(const Program& program, const ir::Extents& domain, const ir::Box& box,
                          bool spreads = false);

/// The logarithms of a GPU team's workers on each axis: the schedule's, reshaped to fit the domain.
ir::Triple TeamShifts(const Program& program, const ir::Extents& domain);

struct Fault {
  /// In place of a site: the items of the group that starts at `index` went to different barriers.
  static constexpr int kMissedBarrier = (1 << 24) - 1;

  std::int64_t index = 0;  ///< Flat, in the whole domain.
  int site = 0;
  std::int64_t value = 0;
};

/// Where workers report faults. Each word is an element's number above 24 bits of its report, and
/// takes an atomic minimum, so the lowest element's whole report survives without a lock.
/// That takes four words. A device without 64-bit atomics uses fifteen half-words, with 6 bits in each.
struct Status {
  static constexpr int kPayloadBits = 24;
  static constexpr int kNarrowPayloadBits = 6;
  static constexpr int kNarrowWords = 15;
  static constexpr std::uint64_t kClear = ~std::uint64_t{0};

  std::array<std::uint64_t, 8> words{kClear, kClear, kClear, kClear, kClear, kClear, kClear, kClear};

  /// The lowest element that faulted in `dispatch`. Without one, the words are still clear.
  std::optional<Fault> Decode(const Dispatch& dispatch) const;
};

}  // namespace pbricks::codegen

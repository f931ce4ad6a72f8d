// The kernel that joins a custom reduction's partial results on a device. Only the program has the operator,
// so this is compiled beside the user's kernel.
#pragma once

#include <cstddef>
#include <cstdint>

#include "pbricks/groups.hpp"

namespace pbricks::detail {

/// Each group has `count` values, `stride` bytes apart, from byte `first + group * group_stride`.
struct FoldPlan {
  std::int64_t first;
  std::int64_t group_stride;
  std::int64_t stride;
  std::int64_t count;
  std::int64_t has_status;  ///< Then nothing is done unless the status's first word has all bits set.
  std::int64_t is_last;     ///< Then the one group's result is joined into the target.
};

/// Joins each group's values into the first of them, in pairs: 0 with 1, 2 with 3, then those results
/// likewise. The host adds in the same order.
template <class Operator, std::size_t Size, std::size_t Alignment>
struct Fold {
  static constexpr int kItems = 256;

  using Bytes = ScatterStream<unsigned char>;
  /// Records are aligned to 8 bytes at most.
  struct alignas(Alignment < 8 ? Alignment : 8) Value {
    unsigned char bytes[Size];  // NOLINT(*-avoid-c-arrays)
  };

  static void Join(unsigned char& running, const unsigned char& next) {
    Value left = *reinterpret_cast<const Value*>(&running);
    const Value right = *reinterpret_cast<const Value*>(&next);
    Operator::kJoin(&left, &right, Combiner::kAdd);
    *reinterpret_cast<Value*>(&running) = left;
  }

  void operator()(GroupItem item, Bytes records, GatherStream<std::int64_t> status, FoldPlan plan,
                  Bytes target) const {
    const std::int64_t count = plan.has_status != 0 && status[0] != -1 ? 0 : plan.count;
    const std::int64_t first = plan.first + item.GroupIndex() * plan.group_stride;
    for (std::int64_t gap = 1; gap < plan.count; gap *= 2) {
      for (std::int64_t at = 2 * gap * item.LocalIndex(); at + gap < count; at += 2 * gap * kItems)
        Join(records[first + at * plan.stride], records[first + (at + gap) * plan.stride]);
      item.Barrier();
    }
    if (plan.is_last != 0 && count > 0 && item.LocalIndex() == 0) Join(target[0], records[first]);
  }
};

}  // namespace pbricks::detail

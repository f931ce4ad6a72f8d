// A bitonic sorting network, with one launch for each stage. pb::Sort is the fast way to sort.
#pragma once

#include <cstdint>
#include <pbricks/pbricks.hpp>
#include <utility>

namespace bitonic {

namespace pb = pbricks;

/// Every comparison puts the smaller key first. So a partner past the end acts as an infinite key,
/// and any length works.
inline constexpr auto kStage = [](std::int64_t mask, pb::GatherStream<int> in, pb::OutputStream<int> out) {
  const std::int64_t self = out.Index(), partner = self ^ mask;
  const int own = in[self], other = partner < in.Size() ? in[partner] : own;
  out.Write((self < partner) == (own < other) ? own : other);
};

/// Queues all stages without waiting, and gives their number.
inline int Sort(pb::Stream<int>& keys, const pb::Options& options = {}) {
  const pb::GpuBrick brick(kStage, options);
  pb::Stream<int> next(keys.GetShape());
  int stages = 0;
  for (std::int64_t run = 1; run < keys.Size(); run *= 2) {
    for (std::int64_t distance = run; distance > 0; distance /= 2, ++stages) {
      // The first stage of a merge mirrors the two runs, in place of one of them being descending.
      brick.Launch(distance == run ? 2 * run - 1 : distance, keys, next);
      std::swap(keys, next);
    }
  }
  return stages;
}

}  // namespace bitonic

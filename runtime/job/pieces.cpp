#include "runtime/job/pieces.hpp"

#include <algorithm>
#include <numeric>

namespace pbricks::runtime {
namespace {

/// Long rows are cut at multiples of this, so that tiles and vectors stay whole and aligned.
constexpr std::int64_t kRowStep = 256;

ir::Triple GroupOf(const Job& job) {
  return job.group_item >= 0 ? job.operands[job.group_item].extents.lengths : ir::Triple{1, 1, 1};
}

std::int64_t RoundedStep(const Job& job, int axis, std::int64_t slices) {
  return axis == 0 && job.group_item < 0 && slices >= kRowStep ? slices / kRowStep * kRowStep : slices;
}

}  // namespace

Cut::Cut(const Job& job, const ir::Box& box, std::int64_t elements) : box_(box) {
  const ir::Triple group = GroupOf(job);
  lengths_ = {box.Length(0), box.Length(1), box.Length(2)};
  for (int axis = 2; axis >= 0 && lengths_[0] * lengths_[1] * lengths_[2] > elements; --axis) {
    const std::int64_t slice = lengths_[0] * lengths_[1] * lengths_[2] / lengths_[axis] * group[axis];
    lengths_[axis] = RoundedStep(job, axis, std::max<std::int64_t>(elements / slice, 1)) * group[axis];
    // Cutting a faster axis too would leave gaps in a piece's flat indices.
    if (lengths_[axis] > 1) break;
  }
  for (int axis = 0; axis < 3; ++axis) counts_[axis] = (box.Length(axis) - 1) / lengths_[axis] + 1;
}

ir::Box Cut::operator[](std::int64_t index) const {
  ir::Box piece;
  for (int axis = 0; axis < 3; index /= counts_[axis++]) {
    piece.begin[axis] = box_.begin[axis] + index % counts_[axis] * lengths_[axis];
    piece.end[axis] = piece.begin[axis] + std::min(lengths_[axis], box_.end[axis] - piece.begin[axis]);
  }
  return piece;
}

ir::Box Cut::Typical() const {
  std::int64_t index = 0;
  for (int axis = 2; axis >= 0; --axis) index = index * counts_[axis] + (counts_[axis] - 1) / 2;
  return (*this)[index];
}

std::vector<ir::Box> SplitByWeight(const Job& job, const ir::Box& whole, std::span<const double> weights) {
  int axis = 2;
  while (axis > 0 && whole.Length(axis) == 1) --axis;
  const std::int64_t group = GroupOf(job)[axis];
  const std::int64_t slices = whole.Length(axis) / group;
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  std::vector<ir::Box> boxes;
  double sum = 0;
  std::int64_t taken = 0;
  for (const double weight : weights) {
    sum += weight;
    const auto later = static_cast<std::int64_t>(weights.size() - boxes.size() - 1);
    const std::int64_t fair =
        RoundedStep(job, axis, static_cast<std::int64_t>(static_cast<double>(slices) * (sum / total)));
    const std::int64_t end =
        later == 0 ? slices : std::min(std::max(std::min(fair, slices - later), taken + 1), slices);
    ir::Box& box = boxes.emplace_back(whole);
    box.begin[axis] = whole.begin[axis] + taken * group;
    box.end[axis] = whole.begin[axis] + end * group;
    taken = end;
  }
  return boxes;
}

}  // namespace pbricks::runtime

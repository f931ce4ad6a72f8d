#include "codegen/schedule/propose.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace pbricks::codegen {
namespace {

/// Bounds the instructions of a tile or of all vectors in flight, and with them compile time.
constexpr std::int64_t kCodeBudget = 4000;

void Offer(std::vector<Plan>& plans, const Plan& plan) {
  if (std::ranges::find(plans, plan) == plans.end()) plans.push_back(plan);
}

/// How many vectors to keep in flight.
int Vectors(const Target& target, const Traits& traits) {
  if (traits.instructions > 300 || traits.private_bytes > 64 || traits.gathers > 0 || traits.has_atomics)
    return 1;
  // A short loop waits on its own results, so it gains most. Only AVX-512 has registers to spare.
  if (traits.has_loops) return traits.instructions < (target.vector_bytes == 64 ? 80 : 50) ? 4 : 2;
  if (traits.narrowest_size == 1) return 4;
  return 2;
}

/// How many consecutive elements of that size fill whole 16-byte accesses.
std::int64_t WideRun(std::int64_t size) {
  const std::int64_t run = 16 / std::gcd(std::max<std::int64_t>(size, 1), std::int64_t{16});
  return size > 0 && run * size <= 64 ? run : 1;
}

}  // namespace

std::vector<Plan> CpuPlans(const Target& target, const Traits& traits, const ir::Triple& lengths,
                           bool shape_known) {
  const int native = target.vector_bytes / (traits.mostly_double ? 8 : 4);
  std::vector<Plan> plans;
  const auto offer = [&](int lanes, std::int64_t rows = 1) {
    // Wider vectors would idle in a short row, or leave cores without work.
    while (lanes > native &&
           (lanes > lengths[0] || (lengths[1] == 1 && lengths[2] == 1 && lanes * 32 > lengths[0])))
      lanes /= 2;
    Plan plan{.workers = target.lanes > 0 ? target.lanes : std::clamp(lanes, 1, 64), .tile = {1, rows, 1}};
    if (rows > 1) {
      plan.block = {plan.workers, 512, 1};
    } else if (traits.transposed_size > 0) {
      plan.block = {64, 64, 1};
    }
    Offer(plans, plan);
  };
  const int vectors = Vectors(target, traits);
  const bool register_tile = shape_known && traits.tileable && traits.rows_share_loads &&
                             !traits.divergent_loops && lengths[1] >= 12 &&
                             traits.instructions * 24 <= kCodeBudget;
  if (register_tile) {
    const int wide = target.vector_bytes == 64 ? 4 : 2;
    offer(native * wide, 6);
    offer(native * wide, 4);
    offer(native * wide / 2, 8);
    return plans;
  }
  // A loop that does little but gather, with lanes idle as their trips run out, loses to scalar code.
  if (traits.divergent_loops && traits.gathers * 14 > traits.instructions) offer(1);
  // Lanes update a table one at a time, which pays only if they have other work to share.
  if (traits.updates_tables && traits.instructions < 12) offer(1);
  offer(native * vectors);
  if (traits.instructions * 2 > kCodeBudget) return plans;
  offer(native * (vectors == 2 ? 4 : 2));
  offer(native);
  // Where the processor's gathers are slower than its scalar loads, one lane wins.
  if (traits.gathers > 0 || traits.has_atomics) offer(1);
  return plans;
}

std::vector<Plan> GpuPlans(const Target& target, const Traits& traits, const ir::Triple& lengths,
                           bool may_tile) {
  std::vector<Plan> plans;
  const auto offer = [&](ir::Triple tile, std::int64_t team_width, int workers = 256) {
    for (int axis = 0; axis < 3; ++axis) {
      while (tile[axis] > 1 && tile[axis] * 4 > lengths[axis]) tile[axis] /= 2;
    }
    const auto elements = [&] { return tile[0] * tile[1] * tile[2]; };
    const double size =
        static_cast<double>(lengths[0]) * static_cast<double>(lengths[1]) * static_cast<double>(lengths[2]);
    // A tile must leave enough threads to fill the device.
    while (elements() > 1 &&
           (elements() * traits.instructions > kCodeBudget || elements() * traits.private_bytes > 256 ||
            size < 256.0 * static_cast<double>(target.compute_units * elements()))) {
      tile[tile[1] > 1 ? 1 : tile[2] > 1 ? 2 : 0] /= 2;
    }
    workers =
        std::min(workers, static_cast<int>(std::bit_floor(static_cast<unsigned>(target.max_group_size))));
    team_width = std::min<std::int64_t>(team_width, workers);
    Offer(plans, {.workers = workers, .tile = tile, .team = {team_width, workers / team_width, 1}});
  };
  const std::int64_t run = WideRun(traits.widest_size);
  if (!may_tile || !(traits.tileable || traits.tileable_with_retry) || traits.divergent_loops ||
      traits.has_atomics) {
    // Elements that are close in two axes tend to loop alike.
    offer({1, 1, 1}, traits.divergent_loops && traits.instructions < 1000 && traits.gathers == 0 ? 8 : 64);
    offer({1, 1, 1}, 32, traits.gathers > 0 ? 512 : 128);
  } else if (traits.rows_share_loads && lengths[1] > 1) {
    offer({2 * run, 8, 1}, 16, 128);
    offer({2 * run, 8, 1}, 8, 128);
    offer({run, 8, 1}, 32, 128);
  } else if (traits.transposed_size > 0) {
    const std::int64_t rows = WideRun(traits.transposed_size);
    offer({run, rows, 1}, 8);
    offer({run, rows, 1}, 16);
    offer({run, 2 * rows, 1}, 8, 128);
  } else if (traits.reads_other_rows && lengths[1] > 1) {
    offer({run, 2, 1}, 32);
    offer({run, 1, 1}, 32);
    offer({std::min<std::int64_t>(run, 4), 8, 1}, 64, 128);
  } else if (traits.has_loops) {
    offer({1, 1, 1}, 64);
    offer({2, 1, 1}, 64, 128);
  } else {
    offer({run, 1, 1}, 64);
    offer({run, 1, 1}, 64, 128);
  }
  // A tile's registers can cost more threads than its wide accesses gain.
  if (traits.has_math || traits.instructions > 150) offer({1, 1, 1}, 64);
  return plans;
}

}  // namespace pbricks::codegen

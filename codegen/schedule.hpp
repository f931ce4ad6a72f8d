#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "codegen/target.hpp"
#include "ir/facts.hpp"

namespace pbricks::codegen {

/// How far the interior keeps from the low and the high edge of each axis.
struct Halo {
  ir::Triple low{0, 0, 0};
  ir::Triple high{0, 0, 0};

  bool operator==(const Halo&) const = default;
};

/// Every choice of how to run a kernel. A new field needs a word in VisitFields.
struct Schedule {
  int workers = 1;           ///< In a team: a GPU's threads, or a CPU's lanes.
  ir::Triple tile{1, 1, 1};  ///< The elements that one worker runs in lockstep.
  Halo halo;                 ///< The elements inside it get a version without the conditions of the edge.
  bool guarded = false;      ///< A team or a tile tests its whole range, and then needs fewer checks.
  bool padded = false;       ///< A tile's elements all run the same trips; see ir::PadLoop.

  ir::Triple team{0, 0, 0};  ///< GPU: the workers on each axis, before TeamShifts fits them to the domain.
  int resident = 0;          ///< PTX: registers are limited so that a compute unit holds this many teams.
  bool shifted = false;      ///< GPU: a tile that would cross the end of the domain moves inward.
  /// GPU: the trips of a loop whose terms a team computes together at a time, or 0 for none. With that or
  /// `coalesced`, `team` is exact and counts tiles, and the workers beyond their number only help.
  int chunk = 0;
  bool abreast = false;    ///< GPU: sparse rows are shared side by side, and not as one list of trips.
  bool reordered = false;  ///< GPU: a shared loop's floating sums are added in parts, as kFast allows.
  bool coalesced = false;  ///< GPU: structs go to their outputs through the team's memory.

  ir::Triple block{0, 0, 0};  ///< CPU: the elements that a team should take; 0 if the dispatch decides.
  int anchor = -1;            ///< CPU: the parameter whose vectors start cache lines, if any.
  bool masked = false;        ///< CPU: whole vectors get no version of their own.
  bool streamed = false;      ///< CPU: the stores to outputs bypass the cache.
  bool prefetching = false;   ///< CPU: rows are fetched ahead of their use.
  bool retreating = false;    ///< CPU: a vector that fails a check runs again, so it needs no masks.
  bool copying = false;       ///< CPU: what an outer loop gathers again and again is copied once.
  int run = 0;                ///< CPU: a loop along the element's own row takes this many bytes at a time.

  bool Cooperates() const { return chunk > 0 || coalesced; }
  bool operator==(const Schedule&) const = default;
};

/// Text that is no schedule, or a schedule that does not suit its kernel.
class InvalidSchedule : public Unsupported {
 public:
  using Unsupported::Unsupported;
};

/// The fields that differ from their defaults, as in "workers=128 tile=4x8x1 masked".
std::string Print(const Schedule& schedule);

/// Reads what Print writes. Throws InvalidSchedule.
Schedule ParseSchedule(std::string_view text);

/// Throws InvalidSchedule, with `flaw` as the reason, unless the condition holds.
void RequireOf(const Schedule& schedule, bool holds, const char* flaw);

inline std::int64_t Volume(const ir::Triple& lengths) { return lengths[0] * lengths[1] * lengths[2]; }

}  // namespace pbricks::codegen

// The kernel that finishes a dispatch's reductions on the device.
#pragma once

#include <cstdint>
#include <optional>

#include "codegen/program.hpp"

namespace pbricks::codegen {

struct JoinKernel {
  /// It runs as one group of kItems, and takes the records of up to kMostTeams teams.
  static constexpr std::int64_t kItems = 256;
  static constexpr std::int64_t kMostTeams = 32 * kItems;
  /// The elements of its group array.
  static constexpr std::int64_t kSharedWords = kItems + 16;

  enum Parameter : std::uint8_t {
    kGroup,
    kShared,
    kRecords,  ///< The dispatch's kPartials buffer.
    kStatus,   ///< The dispatch's Status. After a fault, the targets keep their values.
    /// 64-bit words: the number of teams, then two for each target. If the first of those is not zero,
    /// the second holds the target's present bits, which its memory may not have yet.
    kWords,
    kFirstTarget,  ///< One for each of Program::partials.
  };
};

/// Joins the records that `program`'s teams leave, in the host's order, and then joins each result into its
/// target. Nothing if the host must do that: for a custom operator, or several operators on one reduction.
std::optional<ir::Kernel> MakeJoinKernel(const Program& program);

}  // namespace pbricks::codegen

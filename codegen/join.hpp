// The kernel that finishes a dispatch's reductions on the device.
#pragma once

#include <cstdint>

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
    kFirstTarget,  ///< One for each value in Program::partials.
  };
};

/// Joins the values that `program`'s teams leave, in the host's order, and then joins each result into its
/// target. It passes over partials of any other role.
ir::Kernel MakeJoinKernel(const Program& program);

}  // namespace pbricks::codegen

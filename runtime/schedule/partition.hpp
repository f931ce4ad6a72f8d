#pragma once

#include <vector>

#include "runtime/schedule/share.hpp"

namespace pbricks::runtime {

/// How a device gets through its portion of a job.
struct Partition {
  /// What the whole portion uses.
  Reaches whole;
  /// By operand: it travels from and to the host with each piece. The others stay on the device
  /// for all of them.
  std::vector<bool> travels;
  std::vector<ir::Box> boxes;
  std::vector<Reaches> reaches;  ///< By piece.
  /// How many pieces are on the device at a time, each with buffers of these sizes.
  int slots = 1;
  std::vector<std::int64_t> slot_bytes;  ///< By operand.
  std::int64_t partial_bytes = 0;
};

/// Cuts a portion so that it never holds more than `budget` bytes, and so that large transfers overlap
/// the kernel. Throws OutOfMemory if no cut fits.
Partition PlanPartition(const Job& job, const Portion& portion, const Accelerator& device, const Code& code,
                        std::int64_t budget);

}  // namespace pbricks::runtime

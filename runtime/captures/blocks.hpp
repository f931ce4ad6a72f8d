#pragma once

#include "runtime/captures/bind.hpp"
#include "runtime/captures/plan.hpp"
#include "runtime/order/residents.hpp"

namespace pbricks::runtime {

/// The memory behind one object of a kernel with captures, at one launch.
struct Block {
  int object = -1;
  /// Null for late values.
  const CapturePlan::Shared* shared = nullptr;
  /// The address that the object's offsets count from.
  std::int64_t start = 0;
  /// Those that the launch may touch, unless `certainty` is kUnbounded.
  ByteRange addresses;
  Captured certainty = Captured::kExact;
  /// A Stream's or a resident range's, whose first byte is the first of `addresses`.
  std::shared_ptr<Storage> storage;
  bool is_stream = false;
  /// Its extent is that of the resident range that it starts in, which its accesses may not keep to.
  bool is_presumed = false;
  /// Blocks with the same number must be one object.
  int group = 0;

  bool Writes() const { return shared != nullptr && shared->writes; }
  bool IsUnbounded() const { return certainty == Captured::kUnbounded; }
};

struct Blocks {
  codegen::SmallVector<Block, 8> blocks;
  /// Positions in Kernel::captures of those that are not there.
  std::vector<int> missing;
  /// A vector holds no whole number of the elements that the kernel counts in, as another member of a union
  /// may.
  bool has_other_type = false;
};

/// Follows the pointers that all elements share, and gives each container's operand its shape. Late values
/// are among the blocks only if the kernel may write to them. With `is_copied`, a block may be read as a
/// whole.
Blocks FindBlocks(CapturePlan& plan, Job& job, const Circumstances& launch, const Residents& residents,
                  bool is_copied, Counters& counters);

}  // namespace pbricks::runtime

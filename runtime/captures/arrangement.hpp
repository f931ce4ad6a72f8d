#pragma once

#include <set>
#include <vector>

#include "ir/kernel.hpp"

namespace pbricks::runtime {

/// How a launch's captured memory differs from what the stored kernel takes for granted: that each hidden
/// parameter is there, starts at its pointer, and shares no written byte with anything else.
struct Arrangement {
  /// A new parameter, which takes over the accesses to some objects.
  struct Group {
    bool writes = false;
    /// Its offsets are host addresses, to be looked up in a table of Segments.
    bool is_packed = false;
    std::int64_t element_size = 1;

    bool operator==(const Group&) const = default;
  };

  struct Member {
    /// A hidden parameter's object, or a kHost object, of which only the late loads move.
    int object = 0;
    int group = 0;
    /// Its accesses must be kept inside the group.
    bool is_checked = false;

    bool operator==(const Member&) const = default;
  };

  std::vector<Group> groups;
  std::vector<Member> members;
  /// Positions in Kernel::captures. An element that uses one of these faults.
  std::vector<int> missing;
  /// Every load counts as late, so that a check for races sees it.
  bool is_rehearsal = false;

  bool operator==(const Arrangement&) const = default;
};

/// The kernel gains these parameters: a constant with one word for each member, which is added to its
/// offsets; then for each group its memory, followed by its table if it is packed.
ir::Kernel Arrange(ir::Kernel kernel, const Arrangement& arrangement);

/// The results of the loads from kHost objects that may follow a write to captured memory. In a rehearsal
/// that is all of them, since the write may be an earlier element's.
std::set<ir::Reg> FindLateLoads(const ir::Kernel& kernel, bool is_rehearsal);

}  // namespace pbricks::runtime

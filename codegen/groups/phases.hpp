#pragma once

#include <set>
#include <vector>

#include "codegen/groups/group_layout.hpp"

namespace pbricks::codegen {

/// What a group does from its start, or from one barrier, up to whichever barrier comes next.
struct Phase {
  /// Runs once before the items. It loads what they share.
  ir::Region prologue;
  /// Runs for each item, which leaves through a `nextphase`.
  ir::Region items;
  /// The phases that may come next. The number of phases stands for the kernel's end.
  std::set<int> successors;
};

struct Phases {
  /// In the order of the text, so that only a loop leads backwards.
  std::vector<Phase> list;
  /// An i64 that the code uses but does not define: which of a worker's items is running.
  ir::Reg turn = ir::kNoReg;
};

/// Takes the kernel's body apart. A value that outlives a barrier is computed again if that is cheap,
/// or else kept in memory: once if the items agree on it. Each item gets its own private objects.
Phases SplitAtBarriers(ir::Kernel& kernel, const GroupLayout& layout);

}  // namespace pbricks::codegen

#pragma once

#include "codegen/program.hpp"
#include "ir/analysis/uniformity.hpp"
#include "ir/builder.hpp"

namespace pbricks::codegen {

/// How a group's items lie on a team's workers. A GPU has a worker for each item. A CPU has one
/// for each lane of a sub-group, and runs the sub-groups in order.
struct GroupLayout {
  ir::Extents shape;
  int lanes = 1;  ///< Of a sub-group.
  bool on_cpu = false;

  std::int64_t Size() const { return shape.Size(); }
  std::int64_t SubGroups() const { return (Size() + lanes - 1) / lanes; }
  bool HasShortSubGroup() const { return Size() % lanes != 0; }
  /// True if no sub-group spans two rows.
  bool KeepsRows() const { return shape.lengths[0] % lanes == 0 || shape.lengths[0] == Size(); }

  /// An i32, from `localposition`.
  ir::Reg LocalIndex(ir::Builder& builder) const;
};

GroupLayout LayOutGroup(const Program& program);

/// Which registers are the same for all the items of a group.
ir::Uniformity FindGroupUniformity(ir::Kernel kernel);

/// Makes the size of a sub-group a constant, and shows the range of `lane`.
void FixSubGroups(ir::Kernel& kernel, const GroupLayout& layout);

/// Writes `position` in terms of `groupposition` and `localposition`.
void UseGroupPositions(ir::Kernel& kernel, const GroupLayout& layout);

}  // namespace pbricks::codegen

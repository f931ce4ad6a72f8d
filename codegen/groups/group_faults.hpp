#pragma once

#include "codegen/groups/group_layout.hpp"

namespace pbricks::codegen {

/// Finds each barrier, shuffle and ballot that is the first since an item may have faulted. It puts a
/// `pollgroup` after such a barrier, and a `pollsubgroup` before the others.
void AddFaultPolls(ir::Region& body, ir::Label labels);

/// Tells a group that one of its items has faulted.
///
/// The flag holds how many tests had been passed at the time. So a fault that comes after a barrier
/// cannot change the answer of an item that is slow to test there, and all the items agree.
class FaultFlag {
 public:
  FaultFlag(ir::Kernel& kernel, const GroupLayout& layout);

  /// A barrier must follow before any item can fault.
  void Clear(ir::Builder& builder) const;
  void Raise(ir::Builder& builder) const;
  /// Makes a lane of `code` raise the flag before it leaves the others, and not only on its way out.
  /// Where lanes run in lockstep, that way is taken after the others have gone on.
  void RaiseBeforeLeaving(ir::Kernel& kernel, ir::Region& code) const;

  /// After a barrier: breaks to `leave` if an item faulted before it.
  void TestGroup(ir::Builder& builder, ir::Label leave) const;
  /// Before an exchange: breaks to `leave` if a lane has faulted, whose value would be arbitrary.
  void TestSubGroup(ir::Builder& builder, ir::Reg local_index, ir::Label leave) const;

 private:
  const GroupLayout& layout_;
  int flag_;
  int tests_;
};

}  // namespace pbricks::codegen

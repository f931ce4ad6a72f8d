// The second half of "stage and collect": kernels that add an increment's slots to their targets, in order.
// Each is built around an *adder*: a kernel that adds the own slot of parameter 0 to that of parameter 1.
#pragma once

#include <span>

#include "ir/passes/rows.hpp"

namespace pbricks::ir {

/// False if the adder needs the host, or reads variables of the program's.
bool IsUsableAdder(const Kernel& adder);

/// The parameters of a kernel with one element for each target. It adds the slots `entries[starts[i]]` up to
/// `entries[starts[i + 1]]` to `data[i]`.
struct Collect {
  enum Parameter : std::uint8_t { kData, kSlots, kStarts, kEntries, kCount };

  static Kernel Make(const Kernel& adder, std::int64_t alignment);

  /// The same for the increment at `place` of a kernel with row parameters, but it computes each slot itself,
  /// so that kernel need not run. The parameters are those of ExpandRows, with inputs as gathers, and then
  /// these.
  static Kernel MakeRecomputing(const Kernel& adder, Kernel kernel, const Rows& rows, std::size_t place);
  /// Takes the kernel after ExpandRows. True if it does nothing but increment, and cheaply enough to be run
  /// again for each entry.
  static bool RecomputingPays(const Kernel& staged, const Rows& rows);
};

/// The parameters of a kernel with a single element, which goes through the entries from `range[0]` up to
/// `range[1]`. It adds a slot to `data[places[entry]]`, or copies it to `shared[~places[entry]]` if that is
/// negative.
struct AddInOrder {
  enum Parameter : std::uint8_t { kData, kSlots, kPlaces, kShared, kRange, kCount };

  static Kernel Make(const Kernel& adder, std::int64_t alignment);
};

/// A kernel with row parameters whose elements add their own slots as AddInOrder would, so they must run one
/// at a time. The parameters are those of ExpandRows, whose slots need room for one row, and then these for
/// each increment. kSlots is not used, and kTargets has the target of each shared slot.
struct AddAtOnce {
  enum Parameter : std::uint8_t { kData, kSlots, kPlaces, kShared, kTargets, kCount };

  /// `adders` has one for each increment of `rows`, in order.
  static Kernel Make(std::span<const Kernel* const> adders, Kernel kernel, const Rows& rows);
  /// Takes the kernel after ExpandRows. True if Make keeps its meaning, and it has too little arithmetic for
  /// vectors to repay a second pass over the slots.
  static bool Pays(std::span<const Kernel* const> adders, const Kernel& staged);
};

}  // namespace pbricks::ir

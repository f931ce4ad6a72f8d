// The second half of "stage and collect": kernels that add an increment's slots to their targets, in order.
// Each is built around an *adder*: a kernel that adds the own slot of parameter 0 to that of parameter 1.
#pragma once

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

}  // namespace pbricks::ir

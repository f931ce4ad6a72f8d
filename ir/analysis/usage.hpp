#pragma once

#include <optional>
#include <vector>

#include "ir/facts.hpp"

namespace pbricks::ir {

/// What a kernel does with one parameter, whatever the launch.
struct ParameterUsage {
  bool loads = false;
  bool stores = false;
  bool atomics = false;

  /// Every access lies in the slot at the element's own flat index.
  bool own_element = true;
  /// Every element that does not fault stores all the bytes of its own slot.
  bool always_written = false;
  /// A load may follow a write to some stream. An own-element input without one may share its
  /// memory with an output.
  bool loads_after_write = false;
};

struct Usage {
  std::vector<ParameterUsage> parameters;
  /// The integers that decide addresses, loop exits or divisors: those worth specialising.
  std::vector<HostValue> steering_values;
  bool has_neighbors = false;
  bool has_loops = false;
  /// Some loop is not known to end within a few trips.
  bool has_long_loops = false;
  /// A rough count of the operations of one element.
  double cost = 0;
};

Usage FindUsage(const Kernel& kernel);

/// By register: whether any instruction takes it as an operand.
std::vector<bool> FindUsedRegisters(const Kernel& kernel);

/// True if a reduction's result depends on the order in which values are joined.
bool HasOrderedReduction(const Kernel& kernel);

/// True if a tile in lockstep would reduce in the same order as its elements one by one.
bool ReducesOncePerElement(const Kernel& kernel);

/// True if an element does the same, and so faults the same, when it runs a second time.
/// No two streams may share memory.
bool IsRepeatable(const Kernel& kernel);

/// True if an element that faults has written nothing but its private memory.
bool FaultsBeforeWriting(const Kernel& kernel);

/// An atomic operator on one type.
struct Update {
  Combiner combiner = Combiner::kAdd;
  Type type = Type::kI32;

  bool operator==(const Update&) const = default;
};

/// By parameter: the commutative atomic that is all that the kernel does to the stream, if it never
/// looks at the result. Copies of such a stream can start as Identity and be joined in any order.
std::vector<std::optional<Update>> FindSoleUpdates(const Kernel& kernel);

/// Whether a value at a constant offset is known to miss the object.
inline bool IsOutside(const Object& object, std::int64_t offset, Type type) {
  return offset < 0 || (object.size > 0 && offset > object.size - ByteWidth(type));
}

}  // namespace pbricks::ir

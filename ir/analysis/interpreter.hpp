#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ir/facts.hpp"

namespace pbricks::ir {

/// Serves the accesses to streams and host objects, for a caller that watches them. `index` is the element's.
class OutsideMemory {
 public:
  OutsideMemory() = default;
  OutsideMemory(const OutsideMemory&) = delete;
  OutsideMemory& operator=(const OutsideMemory&) = delete;
  virtual ~OutsideMemory() = default;

  /// It is asked for the old value before every write too.
  virtual Bits Read(const Instruction& access, std::int64_t offset, std::int64_t index) = 0;
  virtual void Write(const Instruction& access, std::int64_t offset, std::int64_t index, Bits value) = 0;
};

/// A launch for the interpreter.
struct Invocation {
  /// It needs the shapes of the domain and of gather, scatter and group parameters.
  /// Facts::values is not read: host values come from `memory`.
  Facts facts;
  /// By parameter: a stream's data, or the value of a constant, closure, global or custom
  /// reduction. The references along an Object::path are real addresses.
  std::vector<std::span<std::byte>> memory;
  /// The elements to run, in whole groups; all of them if absent.
  std::optional<Box> box;
  int sub_group_size = 1;
  /// As in PTX, nothing waits for an element that has ended.
  bool ended_are_excused = false;
  /// If set, `memory` serves only custom reductions, and the first fault ends the run.
  OutsideMemory* outside = nullptr;
  /// If set, it sees each instruction before it runs, with the element's registers.
  std::function<void(const Instruction&, std::int64_t index, std::span<const Bits> registers)> observe;
};

struct Outcome {
  struct Reduction {
    Bits value = 0;              ///< Joined in the order in which the elements ran.
    std::int64_t first_use = 0;  ///< The lowest flat index that contributed.
    bool operator==(const Reduction&) const = default;
  };
  struct Event {
    std::int64_t index = 0;  ///< Flat, in the whole domain.
    int site = 0;
    std::vector<Bits> values;  ///< A print's operands, or the one value of a fault.
    bool operator==(const Event&) const = default;
  };

  /// By parameter and combiner, for those that were used.
  std::map<std::pair<int, Combiner>, Reduction> reductions;
  /// By kCustomReduce parameter: the last value of its accumulator.
  std::map<int, std::vector<std::byte>> accumulators;
  std::vector<Event> prints;
  std::optional<Event> fault;  ///< Of the lowest element.

  bool operator==(const Outcome&) const = default;
};

/// Runs a verified kernel that is not lowered, one element or group after another, and writes to
/// its streams. This is the meaning of the IR, against which passes and back ends are tested.
/// Throws InvalidKernel for what has no meaning: an access that is misaligned or outside its
/// object, or a barrier or collective that part of a group misses.
Outcome Interpret(const Kernel& kernel, const Invocation& invocation);

}  // namespace pbricks::ir

#pragma once

#include <span>
#include <vector>

#include "runtime/job.hpp"

namespace pbricks::detail {

/// Finds two elements that touch one slot of a ScatterStream, where one changes it and not both are
/// atomic. A reference does not tell a read from a write, so it compares the slots that an element
/// touched with what they held before. It keeps one word a slot.
class RaceDetector {
 public:
  /// `memory` has byte 0 of each operand's whole shape.
  RaceDetector(const runtime::Job& job, std::span<std::byte* const> memory);

  static bool IsNeeded(const runtime::Job& job);

  /// The running element takes a reference to a slot.
  void Touch(int parameter, std::int64_t flat, Access access, const char* file, int line);

  /// Element `index` has ended. Throws a NativeFault if it raced with an earlier one.
  void EndElement(std::int64_t index);

 private:
  struct Slot {
    /// One more than an earlier element that touched the slot: the one most apt to race.
    std::uint64_t witness : 60;
    std::uint64_t plain : 1;    ///< Some earlier element's access was not atomic.
    std::uint64_t changed : 1;  ///< Some earlier element changed it.
    std::uint64_t touched_now : 1;
    std::uint64_t plain_now : 1;
  };

  struct Touched {
    int parameter;
    std::int64_t flat;
    const char* file;
    int line;
  };

  Slot& SlotAt(int parameter, std::int64_t flat) const;
  std::span<const std::byte> BytesAt(int parameter, std::int64_t flat) const;
  [[noreturn]] void Report(const Touched& touched, const Slot& slot, bool changed) const;

  const runtime::Job& job_;
  std::span<std::byte* const> memory_;
  std::vector<runtime::HostBlock> slots_;  ///< By operand.
  std::vector<Touched> touched_;
  std::vector<std::byte> before_;  ///< The former bytes of each of `touched_`.
};

}  // namespace pbricks::detail

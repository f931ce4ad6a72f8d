#pragma once

#include <array>
#include <span>
#include <vector>

#include "runtime/job/job.hpp"

namespace pbricks::detail {

/// Finds two elements that touch one slot of a ScatterStream or GroupArray, where one changes it,
/// not both are atomic and no barrier lies between. A reference does not tell a read from a write, so it
/// compares the slots that an element touched with what they held before. It keeps one word a slot.
class RaceDetector {
 public:
  /// `memory` has byte 0 of each operand's whole shape.
  RaceDetector(const runtime::Job& job, std::span<std::byte* const> memory);

  /// While one lives, OfThread gives `races`, which may be null.
  class Scope {
   public:
    explicit Scope(RaceDetector* races);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    RaceDetector* outer_;
  };
  static RaceDetector* OfThread();

  static bool IsNeeded(const runtime::Job& job);

  /// The running element takes a reference to a slot.
  void Touch(int parameter, std::int64_t flat, Access access, const char* file, int line);

  /// The running element makes an atomic operation on some address. Its references to that slot then count as
  /// atomic too, since that is how std::atomic_ref and the compilers' builtins get the address.
  void NoteAtomic(const std::byte* address);

  /// Element `index` has ended. Throws a NativeFault if it raced with an earlier one.
  void EndElement(std::int64_t index);

  /// For groups. `data` is where a group array lies.
  void Watch(int parameter, std::byte* data) { memory_[parameter] = data; }
  /// In place of EndElement: the item has ended, or waits.
  void EndTurn(std::int64_t index);
  void PassBarrier() { ++barriers_; }
  void EndGroup();

 private:
  struct Slot {
    /// One more than an earlier element that touched the slot: the one most apt to race.
    std::uint64_t witness : 59;
    std::uint64_t plain : 1;    ///< Some earlier element's access was not atomic.
    std::uint64_t changed : 1;  ///< Some earlier element changed it.
    std::uint64_t touched_now : 1;
    std::uint64_t plain_now : 1;
    std::uint64_t visited : 1;
  };

  struct Touched {
    int parameter;
    std::int64_t flat;
    const char* file;
    int line;
  };

  /// What the running group has done to a slot. Until the group ends, the slot's witness is the
  /// number of its visit, from 1, and its `plain` and `changed` mean nothing.
  struct Visit {
    int parameter;
    std::int64_t flat;
    Slot earlier_groups;
    Slot group;
    Slot since_barrier;
    std::int64_t barriers;
    /// Two different items that touched it since the barrier; the second is -1 if only one did.
    std::array<std::int64_t, 2> items;
  };

  /// Calls `judge(touched, slot, changed)` for what the running element touched, and forgets it.
  template <class Judge>
  void Settle(const Judge& judge);
  static bool Conflicts(const Slot& earlier, bool plain, bool changed);
  static void Add(Slot& slot, std::uint64_t witness, bool plain, bool changed);
  Visit& VisitOf(const Touched& touched, Slot& slot);

  Slot& SlotAt(int parameter, std::int64_t flat) const;
  std::span<const std::byte> BytesAt(int parameter, std::int64_t flat) const;
  [[noreturn]] void Counters(const Touched& touched, const Slot& slot, bool changed,
                             const char* remedy) const;

  const runtime::Job& job_;
  std::vector<std::byte*> memory_;
  std::vector<runtime::HostBlock> slots_;  ///< By operand.
  std::vector<Touched> touched_;
  std::vector<std::byte> before_;  ///< The former bytes of each of `touched_`.
  std::vector<Visit> visits_;
  std::int64_t barriers_ = 0;
};

}  // namespace pbricks::detail

// The ranges of the program's memory that may live on a device between loops.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/memory/storage.hpp"

namespace pbricks::runtime {

struct ResidentRange {
  ByteRange addresses;
  bool may_scramble = false;
  /// Its host side is the program's own memory.
  std::shared_ptr<Storage> storage;
};

/// Waits for a storage's users, and makes some of its bytes valid on the host; `for_writing`, only there.
std::byte* BringHome(Storage& storage, ByteRange bytes, bool for_writing, Counters& counters);

/// The resident ranges of the process at one moment.
class Residents {
 public:
  /// Cheap while there are none.
  static Residents Now();

  /// Gives each range its storage. Throws an ArgumentError, having added none, if any bytes are resident
  /// twice.
  static void Add(std::span<ResidentRange> ranges);
  static void Remove(std::span<const ResidentRange> ranges);

  /// Makes the bytes of every range that may be scrambled meaningless, until Unscramble.
  static void Scramble();
  static void Unscramble();

  bool IsEmpty() const { return ranges_ == nullptr; }
  /// The range that holds all of `addresses`, or null.
  const ResidentRange* Find(ByteRange addresses) const;

  /// Says that a launch may take ranges to a device. Until then, the host has the only copy of each.
  static void NoteDeparture();
  static bool AreAllHome();
  /// Of the resident bytes among `addresses`.
  void BringHome(ByteRange addresses, bool for_writing, Counters& counters) const;
  void BringAllHome(bool for_writing, Counters& counters) const;

 private:
  /// In order of address. Null in place of none.
  std::shared_ptr<const std::vector<ResidentRange>> ranges_;
};

}  // namespace pbricks::runtime

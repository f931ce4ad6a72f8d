#pragma once

#include "runtime/mesh/mesh.hpp"

namespace pbricks::runtime {

/// Adds the slots of one increment to data on the host. Several threads may use it at once.
class HostAdder {
 public:
  /// It compiles for Tier::kJit, and otherwise uses the program's own code. A `+=` that faults is a
  /// KernelError.
  HostAdder(const Job& job, const Mapping& increment, Tier tier, Counters& counters);

  /// On this thread, for each slot in order: adds it to `data[place]`, or copies it to `shared[~place]` if
  /// its place is negative.
  void Add(std::byte* data, std::byte* shared, const std::byte* slots, std::span<const int> places) const;

  /// The same on all cores, for slots whose targets rise.
  void AddSorted(std::byte* data, const std::byte* slots, std::span<const int> targets) const;

 private:
  const Job& job_;
  const Mapping& increment_;
  const bool is_sequential_;
  Job adding_;
  const Code* code_ = nullptr;
};

}  // namespace pbricks::runtime

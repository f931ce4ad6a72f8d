// The primitives of groups; see primitives.hpp. Those that take a file and line are convergent.
#pragma once

#include <bit>
#include <cstdint>

#include "pbricks/detail/primitives.hpp"

namespace pbricks::detail {

/// `members` is the size of the group, and `self` the caller's local index. It gives a word for each
/// member, in which the first to go on from a barrier may leave something for the others.
PBRICKS_API std::uint64_t* GroupMembership(NativeGroup* group, int& self, int& members);

template <class T>
T FromWord(std::uint64_t word) {
  return std::bit_cast<T>(static_cast<BitsOf<T>>(word));
}

namespace primitive {

inline std::int64_t LocalPosition(const Context* context, int axis) { return context->local_position[axis]; }
inline std::int64_t GroupPosition(const Context* context, int axis) { return context->group_position[axis]; }

inline void Barrier(const Context* context, const char* file, int line) {
  Rendezvous(context->group, false, 0, file, line);
}

/// Joins the values of the whole group, or of the members up to or before the caller.
/// An exclusive scan adds, and gives the first member zero.
template <class T>
T GroupCombine(const Context* context, Collective collective, Combiner combiner, T value, const char* file,
               int line) {
  const std::uint64_t* all = Rendezvous(context->group, false, std::bit_cast<BitsOf<T>>(value), file, line);
  int self = 0;
  int count = 0;
  std::uint64_t* prefixes = GroupMembership(context->group, self, count);
  if (self == 0) {
    prefixes[0] = all[0];
    for (int member = 1; member < count; ++member) {
      const T joined = Join(combiner, FromWord<T>(prefixes[member - 1]), FromWord<T>(all[member]));
      prefixes[member] = std::bit_cast<BitsOf<T>>(joined);
    }
  }
  if (collective != Collective::kReduce) count = collective == Collective::kInclusiveScan ? self + 1 : self;
  return count > 0 ? FromWord<T>(prefixes[count - 1]) : T{};
}

template <class T>
T Broadcast(const Context* context, T value, int local_index, const char* file, int line) {
  return FromWord<T>(
      Rendezvous(context->group, false, std::bit_cast<BitsOf<T>>(value), file, line)[local_index]);
}

inline int SubGroupSize(const Context* /*context*/) { return kNativeSubGroupSize; }

inline int Lane(const Context* context) {
  int self = 0;
  int members = 0;
  GroupMembership(context->group, self, members);
  return self % kNativeSubGroupSize;
}

template <class T>
T Shuffle(const Context* context, T value, int lane, const char* file, int line) {
  return FromWord<T>(Rendezvous(context->group, true, std::bit_cast<BitsOf<T>>(value), file, line)[lane]);
}

inline std::uint64_t Ballot(const Context* context, bool vote, const char* file, int line) {
  const std::uint64_t* all = Rendezvous(context->group, true, vote ? 1 : 0, file, line);
  std::uint64_t votes = 0;
  for (int lane = 0; lane < kNativeSubGroupSize; ++lane) votes |= all[lane] << lane;
  return votes;
}

}  // namespace primitive
}  // namespace pbricks::detail

// Kernel parameters for elements that work together.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "pbricks/detail/group_primitives.hpp"
#include "pbricks/parameters.hpp"
#include "pbricks/shape.hpp"

namespace pbricks {
namespace detail {

/// Adding bools counts them.
template <class T>
using SumOf = std::conditional_t<std::is_same_v<T, bool>, int, T>;

/// Passes a value of any size through `exchange`, one word at a time.
template <class T, class Exchange>
T ByWords(const T& value, const Exchange& exchange) {
  static_assert(std::is_trivially_copyable_v<T>,
                "pbricks: a value that items exchange must be trivially copyable");
  if constexpr (std::is_same_v<T, bool>) {
    return exchange(std::uint32_t{value}) != 0;
  } else if constexpr (sizeof(T) <= 8 && std::has_single_bit(sizeof(T))) {
    return std::bit_cast<T>(exchange(std::bit_cast<BitsOf<T>>(value)));
  } else {
    using Word = std::conditional_t<sizeof(T) % 4 == 0, std::uint32_t, std::uint8_t>;
    struct Words {
      Word words[sizeof(T) / sizeof(Word)];  // NOLINT(*-avoid-c-arrays)
    };
    auto parts = std::bit_cast<Words>(value);
    for (Word& word : parts.words) word = exchange(word);
    return std::bit_cast<T>(parts);
  }
}

}  // namespace detail

/// Size() items with consecutive local indices, which exchange values without a barrier. The whole
/// sub-group must reach each exchange, which orders no memory accesses. Only a group's last
/// sub-group can be short; asking for a lane that it lacks gives the caller's own value.
class SubGroup {
  using Where = detail::Where;

 public:
  SubGroup(const detail::Context* context, int local_index, int group_size)
      : context_(context), local_index_(local_index), group_size_(group_size) {}

  /// A power of two from 1 to 64. It is the device's, and a constant in compiled code.
  int Size() const { return detail::primitive::SubGroupSize(context_); }
  int Lane() const { return detail::primitive::Lane(context_); }

  /// The value that `lane` passed. A lane outside 0 to Size() - 1 is a KernelError.
  template <class T>
  T Shuffle(T value, int lane, Where where = Where()) const {
    detail::primitive::CheckBelow(lane, Size(), detail::FaultKind::kLane, detail::kDomain, where.file,
                                  where.line);
    return From(value, lane, where);
  }

  /// The value of the lane `distance` below or above, or the caller's own if there is none.
  template <class T>
  T ShuffleUp(T value, int distance, Where where = Where()) const {
    return From(value, static_cast<unsigned>(Lane()) - static_cast<unsigned>(distance), where);
  }
  template <class T>
  T ShuffleDown(T value, int distance, Where where = Where()) const {
    return From(value, static_cast<unsigned>(Lane()) + static_cast<unsigned>(distance), where);
  }

  /// Bit i is lane i's vote.
  std::uint64_t Ballot(bool vote, Where where = Where()) const {
    return detail::primitive::Ballot(context_, vote, where.file, where.line);
  }

 private:
  unsigned Members() const {
    const int left = group_size_ - (local_index_ - Lane());
    return static_cast<unsigned>((group_size_ & (Size() - 1)) == 0 || left > Size() ? Size() : left);
  }

  template <class T>
  T From(const T& value, unsigned lane, Where where) const {
    const int source = lane < Members() ? static_cast<int>(lane) : Lane();
    return detail::ByWords(value, [&](auto word) {
      return detail::primitive::Shuffle(context_, word, source, where.file, where.line);
    });
  }

  const detail::Context* context_;
  int local_index_;
  int group_size_;
};

/// An Item in a group. Its argument is Groups{count, size}, whose product is the domain.
/// The whole group must reach each barrier and collective, and every collective is a barrier too.
class GroupItem : public Item {
  using Where = detail::Where;
  using Collective = detail::Collective;
  using Combiner = detail::Combiner;
  using Measure = detail::Measure;

 public:
  GroupItem(const detail::Context* context, int parameter) : Item(context, parameter), groups_(parameter) {}

  int LocalX() const { return Local(0); }
  int LocalY() const { return Local(1); }
  int LocalZ() const { return Local(2); }
  int LocalIndex() const {
    return (LocalZ() * Side(Measure::kHeight) + LocalY()) * Side(Measure::kWidth) + LocalX();
  }
  /// The number of items in a group.
  int GroupSize() const { return Side(Measure::kSize); }

  int GroupX(Where where = Where()) const { return Narrow(Group(0), where); }
  int GroupY(Where where = Where()) const { return Narrow(Group(1), where); }
  int GroupZ(Where where = Where()) const { return Narrow(Group(2), where); }
  std::int64_t GroupIndex() const {
    return (Group(2) * Count(Measure::kHeight) + Group(1)) * Count(Measure::kWidth) + Group(0);
  }
  std::int64_t GroupCount() const { return Count(Measure::kSize); }

  /// Waits for the group. What its items wrote before, to any stream or array, all see after.
  void Barrier(Where where = Where()) const {
    detail::primitive::Barrier(GetContext(), where.file, where.line);
  }

  template <class T>
  detail::SumOf<T> Sum(T value, Where where = Where()) const {
    return Combine<detail::SumOf<T>>(Collective::kReduce, Combiner::kAdd, value, where);
  }
  template <class T>
  T Min(T value, Where where = Where()) const {
    return Combine(Collective::kReduce, detail::kMinOf<T>, value, where);
  }
  template <class T>
  T Max(T value, Where where = Where()) const {
    return Combine(Collective::kReduce, detail::kMaxOf<T>, value, where);
  }
  /// The sum over the local indices up to the caller's, and over those before it.
  template <class T>
  detail::SumOf<T> InclusiveSum(T value, Where where = Where()) const {
    return Combine<detail::SumOf<T>>(Collective::kInclusiveScan, Combiner::kAdd, value, where);
  }
  template <class T>
  detail::SumOf<T> ExclusiveSum(T value, Where where = Where()) const {
    return Combine<detail::SumOf<T>>(Collective::kExclusiveScan, Combiner::kAdd, value, where);
  }
  bool Any(bool vote, Where where = Where()) const { return Max(vote, where); }
  bool All(bool vote, Where where = Where()) const { return Min(vote, where); }

  /// The value that the item at `local_index` passed. One outside the group is a KernelError.
  template <class T>
  T Broadcast(T value, int local_index, Where where = Where()) const {
    detail::primitive::CheckBelow(local_index, GroupSize(), detail::FaultKind::kLane, detail::kDomain,
                                  where.file, where.line);
    return detail::ByWords(value, [&](auto word) {
      return detail::primitive::Broadcast(GetContext(), word, local_index, where.file, where.line);
    });
  }

  pbricks::SubGroup SubGroup() const { return {GetContext(), LocalIndex(), GroupSize()}; }

 private:
  int Local(int axis) const { return static_cast<int>(detail::primitive::LocalPosition(GetContext(), axis)); }
  std::int64_t Group(int axis) const { return detail::primitive::GroupPosition(GetContext(), axis); }
  int Side(Measure measure) const {
    return static_cast<int>(detail::primitive::Extent(GetContext(), groups_, measure));
  }
  std::int64_t Count(Measure measure) const { return Get(measure) / Side(measure); }

  template <class T>
  T Combine(Collective collective, Combiner combiner, T value, Where where) const {
    static_assert(detail::BuiltInNumber<T> && sizeof(T) <= 8,
                  "pbricks: a collective takes a number of up to 64 bits");
    using Number = std::conditional_t<std::is_same_v<T, bool>, std::uint32_t, T>;
    return static_cast<T>(detail::primitive::GroupCombine<Number>(GetContext(), collective, combiner, value,
                                                                  where.file, where.line));
  }

  int groups_;
};

/// Memory that one group shares, zeroed when the group starts. Its argument is a Shape.
template <class T>
class GroupArray : public detail::Writable<T> {
 public:
  using detail::Writable<T>::Writable;
};

}  // namespace pbricks

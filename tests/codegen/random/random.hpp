#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>

namespace pbricks::test {

/// SplitMix64. Unlike the standard distributions, a seed means the same with every library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t Next() {
    std::uint64_t word = state_ += 0x9e3779b97f4a7c15;
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
    word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
    return word ^ (word >> 31);
  }

  /// Both ends are included.
  std::int64_t Between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(Next() % static_cast<std::uint64_t>(high - low + 1));
  }
  int Below(std::int64_t limit) { return static_cast<int>(Between(0, limit - 1)); }
  bool Percent(int chance) { return Below(100) < chance; }

  template <class Range>
  auto Pick(const Range& range) {
    return std::begin(range)[Below(std::ssize(range))];
  }
  template <class T>
  T Pick(std::initializer_list<T> list) {
    return list.begin()[Below(std::ssize(list))];
  }

 private:
  std::uint64_t state_;
};

}  // namespace pbricks::test

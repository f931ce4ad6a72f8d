// Which elements read which slots of a stream. All of this needs the shapes.
#pragma once

#include "ir/derivatives/inductions.hpp"
#include "ir/derivatives/terms.hpp"

namespace pbricks::ir::derivatives {

/// One number each for x, y, z and the trip of a loop.
using Variables = std::array<std::int64_t, 4>;
inline constexpr int kTrip = 3;
/// The length of a variable that has no known end.
inline constexpr std::int64_t kUnbounded = std::int64_t{1} << 31;

/// Some elements and trips, and the slot that each reads: `base`, plus the multiples of the uniform
/// registers, plus the multiples of how far each variable is from its first value.
struct Pattern {
  Variables firsts{};
  Variables lengths{};
  Variables factors{};
  std::int64_t base = 0;
  std::vector<std::pair<Reg, std::int64_t>> uniform;
  /// For costs, where the trip's length is only a bound.
  std::int64_t likely_trips = kUnbounded;

  double LikelyLength(int variable) const {
    return static_cast<double>(variable == kTrip ? std::min(lengths[kTrip], likely_trips)
                                                 : lengths[variable]);
  }
  auto operator<=>(const Pattern&) const = default;
};

struct Readers {
  std::vector<Pattern> patterns;  ///< No two have an element in common.
  Label loop = -1;                ///< The one whose trip counts.
  std::int64_t member = 0;        ///< The term's offset within a slot.
};

class ReaderFinder {
 public:
  ReaderFinder(const Sums& sums, const Target& target);

  /// Nothing if no few patterns describe the term.
  std::optional<Readers> Find(const Term& term);
  /// True if no two elements touch one slot of the target.
  bool IsOneToOne();

 private:
  /// A term's offset in three parts.
  struct Parts {
    /// A register that counts trips, or any other of which only bounds are known.
    struct Counted {
      Label loop;
      std::int64_t factor;
      Interval range;
    };
    std::vector<Counted> counted;
    std::vector<std::pair<Reg, std::int64_t>> uniform;  ///< With factors in slots.
    Affine rest;
  };
  std::optional<Parts> Split(const Term& term);

  const Sums& sums_;
  const Target& target_;
  const std::int64_t size_;
  AffineForms forms_;
  const std::map<Reg, Induction> counters_;
};

/// How a slot finds its readers in a pattern.
struct Solution {
  std::vector<int> digits;  ///< The variables that follow from its index, the greatest factor first.
  std::vector<int> free;    ///< Those that it must loop over.
  double combinations = 1;  ///< Of the free variables.
};
Solution Solve(const Pattern& pattern);

}  // namespace pbricks::ir::derivatives

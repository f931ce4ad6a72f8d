#pragma once

#include <cstdint>

namespace pbricks {

/// A value and where it was found, for `Reduce<Located<T>>`. The index has at most 55 bits.
template <class T>
struct Located {
  T value;
  std::int64_t index;

  friend bool operator==(const Located&, const Located&) = default;
};

namespace detail {

/// The operator of a Reduce<Located<T>>. Only the kernel knows whether it seeks a minimum or a maximum, so a
/// partial result says which in the top byte of its index. The launch's target has no such mark, and neither
/// has what it is joined into.
template <class T>
struct Extremum {
  enum Mark : std::uint8_t { kNothingYet = 0x5a, kMin, kMax };

  static std::uint8_t MarkOf(const Located<T>& entry) {
    return static_cast<std::uint64_t>(entry.index) >> 56;
  }
  static Located<T> Marked(const Located<T>& entry, Mark mark) {
    const std::uint64_t bits = static_cast<std::uint64_t>(entry.index) << 8 >> 8 | std::uint64_t{mark} << 56;
    return {entry.value, static_cast<std::int64_t>(bits)};
  }
  static Located<T> Identity() { return Marked({}, kNothingYet); }

  /// A NaN wins, as it does in any minimum or maximum, and the lower index wins a tie.
  static bool Beats(const Located<T>& a, const Located<T>& b, bool is_min) {
    const bool a_is_nan = !(a.value == a.value);  // NOLINT(misc-redundant-expression)
    const bool b_is_nan = !(b.value == b.value);  // NOLINT(misc-redundant-expression)
    if (a_is_nan != b_is_nan) return a_is_nan;
    if (a.value < b.value || b.value < a.value) return (a.value < b.value) == is_min;
    return a.index < b.index;
  }

  static bool IsMarked(const Located<T>& entry) { return MarkOf(entry) == kMin || MarkOf(entry) == kMax; }
  static Located<T> Unmarked(const Located<T>& entry) {
    return {entry.value, IsMarked(entry) ? entry.index << 8 >> 8 : entry.index};
  }

  Located<T> operator()(const Located<T>& a, const Located<T>& b) const {
    if (MarkOf(a) == kNothingYet || MarkOf(b) == kNothingYet) return MarkOf(a) == kNothingYet ? b : a;
    const Mark mark = MarkOf(a) == kMax || MarkOf(b) == kMax ? kMax : kMin;
    const Located<T> best = Beats(Unmarked(b), Unmarked(a), mark == kMin) ? Unmarked(b) : Unmarked(a);
    return IsMarked(a) && IsMarked(b) ? Marked(best, mark) : best;
  }
};

}  // namespace detail
}  // namespace pbricks

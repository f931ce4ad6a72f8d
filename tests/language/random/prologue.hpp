// The types and functions that random kernels use.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <variant>

#include "tests/support/provider.hpp"

// NOLINTBEGIN(*-avoid-c-arrays, *-special-member-functions, *-virtual-class-destructor): what users write
namespace pbricks::test::random {

using U = std::uint32_t;
using W = std::uint64_t;

struct Cell {
  std::uint8_t a, b, c;
};
struct Record {
  U x;
  std::int16_t y;
  Cell cell;
  float z;
};

inline constexpr std::array<std::int16_t, 8> kTable = {3, -1, 4, 1, -5, 9, 2, 6};

inline Cell Turn(Cell c, U v) { return {c.b, static_cast<std::uint8_t>(c.c + v), c.a}; }

inline U Tree(U v, U n, U* sink) {
  if (n == 0) return *sink += v;
  return Tree(v / 3, n - 1, sink) * 5 + (v % 2 != 0 ? Tree(v + 1, n / 2, &v) : v);
}

struct Limits {
  U low = 5;
  U high = 900;

  U Clamp(U v) const { return std::clamp(v, low, high); }
};
struct Gains {
  std::int16_t taps[5] = {1, -4, 6, -4, 1};
  float scale = 1.5F;

  U Tap(U index) const { return taps[index % 5]; }
};
struct Settings : Limits, Gains {
  Record records[3] = {{1, 2, {3, 4, 5}, 0.25F}, {6, -7, {8, 9, 10}, -0.5F}, {11, 12, {13, 14, 15}, 1}};
  double weight = 0.375;
  U last = 77;

  const Record& At(U index) const { return records[index % 3]; }
  U Mix(U v) const { return std::max(v % 50, low) * last + Tap(v); }
};

/// Reaches the settings through a reference member.
struct Filter {
  U before;
  const Settings& settings;
  U after;

  U operator()(U v) const { return std::min(v, before) + settings.Mix(v) * after; }
};

/// What a random kernel captures.
struct Host {
  U bias = 11;
  U table[5] = {8, 0, 99, 5, 1U << 31};
  Settings settings;
  Filter filter{40, settings, 3};
};

union Word {
  U whole;
  float real;
  std::uint8_t bytes[4];
  std::uint16_t halves[2];
};

struct [[gnu::packed]] Packet {
  std::uint8_t tag;
  float value;
  std::int16_t count;
  double sum;
  U low : 5;
  int high : 19;
};

inline Packet Next(Packet p, U v) {
  return {static_cast<std::uint8_t>(p.count),
          static_cast<float>(v % 99) * 0.5F,
          static_cast<std::int16_t>(p.tag - 9),
          p.sum / 2 + p.value,
          p.low ^ (v & 31),
          p.high / 2};
}

struct Body {
  float position[3];
  double mass;
  _Float16 charge;

  void Push(U axis, float force) { position[axis % 3] = position[axis % 3] / 2 + force; }
  U Energy() const {
    return static_cast<U>(mass * position[0] * position[0] + position[1] + static_cast<float>(charge) + 999);
  }
};

/// A stack that points into itself, and counts in a variable of its owner.
class Stack {
 public:
  explicit Stack(U& pushes) : pushes_(pushes) {}
  void Push(U v) {
    if (top_ != slots_ + 4) *top_++ = v + ++pushes_;
  }
  U Pop() { return top_ == slots_ ? 0 : *--top_; }
  U At(U index) const { return slots_[index % 4]; }

 private:
  U slots_[4] = {};
  U* top_ = slots_;
  U& pushes_;
};

struct Node {
  Node* next;
  U value;
};

inline U& Larger(U& a, U& b) { return a < b ? b : a; }

using Value = std::variant<U, double, Cell>;
using Slot = std::variant<double, const U*>;

inline U Read(const Value& value) {
  if (const auto* cell = std::get_if<Cell>(&value)) return cell->a + 3U * cell->c;
  return value.index() == 0 ? std::get<0>(value) : static_cast<U>(std::get<1>(value));
}
inline U Read(const Slot& slot) {
  return slot.index() == 1 ? *std::get<1>(slot) : static_cast<U>(std::get<0>(slot));
}

using Step = U (*)(U);
inline U Twice(U v) { return 2 * v; }
inline U Flipped(U v) { return ~v; }
inline U Rotated(U v) { return std::rotl(v, 7); }
inline U Either(U v) { return (v % 3 == 0 ? Twice : Rotated)(v + 1); }
inline Step ByParity(U v) { return v % 2 == 0 ? Twice : Flipped; }
inline Step BySize(U v) { return v < 70 ? Either : Rotated; }
inline constexpr Step kSteps[] = {Twice, Flipped, Either};
inline constexpr Step (*kMakers[])(U) = {ByParity, BySize};

struct Stage {
  virtual U Apply(U v) const = 0;
};
struct Scale : Stage {
  explicit Scale(U factor) : factor(factor) {}
  U Apply(U v) const override { return v * factor; }
  U factor;
};
struct Then : Stage {
  Then(const Stage& first, Step step) : first(first), step(step) {}
  U Apply(U v) const override { return step(first.Apply(v)); }
  const Stage& first;
  Step step;
};

}  // namespace pbricks::test::random
// NOLINTEND(*-avoid-c-arrays, *-special-member-functions, *-virtual-class-destructor)

// The memory that random ForEach bodies work on.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tests/language/random/prologue.hpp"

namespace pbricks::test::random {

inline constexpr int kElements = 67;
/// Element i owns the slots from i * kRow to (i + 1) * kRow of each buffer.
inline constexpr int kRow = 8;

struct Particle {
  std::vector<U> history;
  std::uint16_t kind = 0;
  std::array<U, 3> position{};
  bool operator==(const Particle&) const = default;
};

/// What a loop may change.
struct Data {
  std::vector<U> first = Iota<U>(std::size_t{kElements} * kRow, 1);
  std::vector<U> second = Iota<U>(std::size_t{kElements} * kRow, 5000);
  std::vector<std::vector<U>> ragged;
  std::vector<Particle> particles;
  std::array<std::vector<U>, 2> fields = {Iota<U>(kElements), Iota<U>(kElements, 9)};
  std::vector<W> results = std::vector<W>(kElements);
  bool operator==(const Data&) const = default;
};

/// The data, and ways into it of which the seed makes some overlap. Each reaches four slots of a row.
struct World : Data {
  explicit World(unsigned seed) {
    for (U element = 0; element < kElements; ++element) {
      ragged.push_back(Iota<U>(1 + element % 5, element));
      particles.push_back(
          {Iota<U>(1 + element % 3, 7), static_cast<std::uint16_t>(element), {1, element, 3}});
    }
    const auto choose = [&] {
      seed = seed * 1664525 + 1013904223;
      return std::span((seed >> 30) == 0 ? second : first).subspan((seed >> 20) % 5);
    };
    a = choose().data();
    b = choose().data();
    bytes = reinterpret_cast<unsigned char*>(choose().data());
    window = choose();
  }

  U* a = nullptr;
  U* b = nullptr;
  unsigned char* bytes = nullptr;
  std::span<U> window;
  std::unique_ptr<const std::vector<U>> lookup = std::make_unique<std::vector<U>>(Iota<U>(23, 40));
};

/// Requires that ForEach compiles the body that `make` gives for a World, and changes what a plain loop does.
template <class Make>
void RequireLoopMatchesHost(unsigned seed, const Make& make) {
  World expected(seed);
  World actual(seed);
  for (int element = 0; element < kElements; ++element) make(expected)(element);
  // A device leaves memory of unknown extent to `cpu`.
  const Report report = ForEach(kElements, make(actual));
  CAPTURE(report.fallback_reason);
  CHECK((report.fallback_reason.empty() || report.provider == "cpu"));
  CHECK(actual.results == expected.results);
  CHECK((static_cast<const Data&>(actual) == static_cast<const Data&>(expected)));
}

}  // namespace pbricks::test::random

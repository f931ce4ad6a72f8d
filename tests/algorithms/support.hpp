#pragma once

#include <cstdint>
#include <pbricks/algorithms.hpp>
#include <random>
#include <vector>

#include "tests/support/provider.hpp"

namespace pbricks::test {

inline const Options kStrict{.allow_fallback = false};

/// `make` turns 64 random bits into an element.
template <class Make>
auto Generate(std::int64_t count, const Make& make) {
  std::mt19937_64 random(count);
  std::vector<decltype(make(std::uint64_t{}))> values;
  for (std::int64_t index = 0; index < count; ++index) values.push_back(make(random()));
  return values;
}

/// Makes an algorithm use the kernels meant for devices on seq too, which checks their indices and
/// barriers. cpu keeps its own: it never runs the others, and is slow to compile them.
inline detail::Passes AsOnDevice() {
  detail::Passes passes(kStrict, detail::Code::kUsers);
  if (CurrentProvider() != "cpu") passes.ActAsDevice();
  return passes;
}

template <class Action>
void RequireRefused(const std::string& message, const Action& action) {
  REQUIRE(Thrown<ArgumentError>(action).what() == message);
}

}  // namespace pbricks::test

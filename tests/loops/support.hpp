#pragma once

#include "tests/support/provider.hpp"

namespace pbricks::test {

using Ints = std::vector<int>;
using Reals = std::vector<double>;

/// A ForEach that may not fall back.
template <class Domain, class Body, class... Targets>
Report Loop(const Domain& domain, const Body& body, Targets&... targets) {
  return ForEach({.allow_fallback = false}, domain, body, targets...);
}

/// A ForEach that must be compiled, though a device may hand it to `cpu`.
template <class Domain, class Body>
Report Compiled(const Domain& domain, const Body& body) {
  Report report = ForEach(domain, body);
  CAPTURE(report.fallback_reason);
  REQUIRE((report.fallback_reason.empty() || report.provider == "cpu"));
  return report;
}

inline bool IsOnDevice() { return CurrentProvider() != "cpu" && CurrentProvider() != "auto"; }

/// The action must throw an E whose message has that part.
template <class E, class Action>
E RequireError(const std::string& part, const Action& action) {
  const E error = Thrown<E>(action);
  CAPTURE(error.what());
  CHECK(Contains(error.what(), part));
  return error;
}

}  // namespace pbricks::test

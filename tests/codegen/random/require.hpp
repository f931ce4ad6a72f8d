#pragma once

#include "tests/codegen/random/oracle.hpp"
#include "tests/support/catch.hpp"

namespace pbricks::test {

/// Fails the test with a minimised kernel if the trial has a flaw.
inline void RequireFlawless(const Trial& trial, const FlawFinder& find_flaw) {
  INFO(trial.kernel.name);
  const std::string report = Diagnose(trial, find_flaw);
  if (report.empty()) {
    SUCCEED();
  } else {
    FAIL_CHECK(report);
  }
}

}  // namespace pbricks::test

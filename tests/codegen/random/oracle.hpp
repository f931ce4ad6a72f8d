#pragma once

#include <functional>
#include <string>

#include "tests/codegen/random/trial.hpp"

namespace pbricks::test {

Result Interpreted(const Trial& trial);

/// The facts that fix every scalar that the kernel reads from the host.
ir::Facts WithHostValues(const Trial& trial);

/// The first way in which `actual` is wrong, or nothing. A NaN matches any NaN, only the fault counts
/// if there is one, and a first use of INT64_MAX means that it was not recorded.
std::string Difference(const Trial& trial, const Result& expected, const Result& actual);

/// Says what is wrong with a trial, or nothing. An exception counts as a flaw.
using FlawFinder = std::function<std::string(const Trial& trial, const Result& expected)>;

/// Nothing, or the flaw and the smallest part of the kernel that was found to have one.
std::string Diagnose(Trial trial, const FlawFinder& find_flaw);

/// `usual` seeds from 0, unless PBRICKS_TEST_SEEDS says COUNT or FIRST+COUNT.
std::vector<std::uint64_t> Seeds(std::uint64_t usual);

}  // namespace pbricks::test

#pragma once

#include "runtime/tape/derived.hpp"
#include "runtime/tape/workshop.hpp"

namespace pbricks::runtime::tape {

/// The memory behind the sources of one parameter of the original.
struct PassData {
  Data value;
  Data given;
  Data wanted;
};

/// Launches the passes of a derivative of `original`.
void RunPasses(const Stage& original, const Derived& derived, std::span<const PassData> data,
               Workshop& workshop);

}  // namespace pbricks::runtime::tape

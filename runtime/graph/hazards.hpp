// Memory that several stages of one launch use.
#pragma once

#include <vector>

#include "runtime/graph/stage.hpp"

namespace pbricks::runtime {

/// Throws an ArgumentError if two stages write the same bytes.
void RequireSeparateWrites(const Stages& stages);

/// Data that one stage only reads, and that it or another overwrites.
struct Hazard {
  std::size_t reader = 0;
  int parameter = 0;  ///< Of the reader.
  std::size_t writer = 0;
};

/// By reader and parameter. The stages' writes must be separate.
std::vector<Hazard> FindHazards(const Stages& stages);

}  // namespace pbricks::runtime

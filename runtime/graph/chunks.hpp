#pragma once

#include <vector>

#include "runtime/graph/stage.hpp"

namespace pbricks::runtime {

/// By stage: how many elements it runs at a time. Linked stages on different devices work on
/// consecutive chunks together where that pays; any other stage runs whole. Linked operands need
/// their sizes.
std::vector<std::int64_t> ChooseChunks(const Stages& stages);

}  // namespace pbricks::runtime

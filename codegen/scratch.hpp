#pragma once

#include <cstdint>
#include <map>

#include "codegen/program.hpp"

namespace pbricks::codegen {

/// The CPU's private and group objects that are too large for a thread's stack.
struct Scratch {
  std::map<int, std::int64_t> offsets;  ///< By object.
  std::int64_t bytes = 0;
};

Scratch PlaceScratch(const Program& program);

/// The bytes that a team needs for a private or group object.
std::int64_t TeamBytes(const Program& program, const ir::Object& object);

}  // namespace pbricks::codegen

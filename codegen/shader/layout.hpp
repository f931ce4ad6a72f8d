// What a shader and the provider that launches it agree on.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ir/kernel.hpp"

namespace pbricks::codegen::shader {

/// The push constants are 64-bit words. A buffer is its address.
enum PushWord : std::uint8_t {
  kConstantsWord,  ///< A buffer with Constants::bytes, if there are any.
  kFirstTeamWord,  ///< Added to a work-group's x, so that a long grid can be dispatched in parts.
  kArgumentWords,  ///< The direct arguments start here. See DirectArguments.
};

/// The constant objects that a kernel reads, side by side. A shader has no good place of its own for them.
struct Constants {
  std::string bytes;
  std::map<std::int64_t, std::int64_t> offsets;  ///< By object.
};
Constants PlaceConstants(const ir::Kernel& kernel);

}  // namespace pbricks::codegen::shader

#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace pbricks::test {

/// What an AMDGCN code object with one kernel says of itself, as ROCm's comgr reads it.
struct CodeObject {
  /// Throws std::runtime_error if `image` is no such object.
  explicit CodeObject(const void* image);

  struct Argument {
    std::size_t offset;
    std::size_t size;
  };

  int version = 0;
  std::string target;  ///< Such as "amdgcn-amd-amdhsa--gfx90a:xnack-".
  std::string kernel;
  std::vector<Argument> arguments;  ///< Without those that the runtime adds.
  std::size_t wave_size = 0;
  std::size_t max_group_size = 0;
  std::size_t group_memory = 0;
};

}  // namespace pbricks::test

#include "codegen/argument_table.hpp"

#include <algorithm>

namespace pbricks::codegen {

std::size_t DirectArguments(const Program& program) {
  // An OpenCL kernel takes a buffer and its displacement apart.
  const bool is_opencl = program.target.isa == Isa::kSpirv;
  const int buffer_bytes = is_opencl ? 16 : 8;
  constexpr int kMostSpirvParameters = 255;
  int left = program.target.argument_bytes;
  if (is_opencl) left = std::min(left, 8 * kMostSpirvParameters);
  std::size_t beside_table = 0;
  for (const Argument& argument : program.arguments) {
    left -= argument.IsBuffer() ? buffer_bytes : 8;
    if (left >= buffer_bytes) ++beside_table;
  }
  return left >= 0 ? program.arguments.size() : beside_table;
}

}  // namespace pbricks::codegen

#include "runtime/providers/spirv_module.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "codegen/argument_table.hpp"

namespace pbricks::runtime {

SpirvModule::SpirvModule(const codegen::Program& program)
    : workers_(static_cast<std::size_t>(program.workers)),
      direct_arguments_(codegen::DirectArguments(program)) {
  for (const codegen::Argument& argument : program.arguments) is_buffer_.push_back(argument.IsBuffer());
}

int RequestedSubGroupSize() {
  const char* text = std::getenv("PBRICKS_SUB_GROUP");
  int size = 0;
  if (text == nullptr || *text == '\0') return size;
  const char* end = text + std::strlen(text);
  if (std::from_chars(text, end, size).ptr != end || size < 1 || size > 32)
    throw DriverError(std::string("PBRICKS_SUB_GROUP is '") + text + "'; it must be a number from 1 to 32");
  return size;
}

void OfferSubGroupSize(codegen::Target& target, std::size_t size) {
  const int requested = RequestedSubGroupSize();
  // Requiring a size needs SPIR-V 1.1. Wider sub-groups leave each lane few registers.
  if (target.version >= 11 && std::has_single_bit(size) &&
      std::cmp_less_equal(size, requested != 0 ? requested : 32))
    target.sub_group_size = std::max(target.sub_group_size, static_cast<int>(size));
}

void RefuseExactFloats(const codegen::Program& program) {
  if (program.math != codegen::MathMode::kFast &&
      std::ranges::count(program.kernel.registers, ir::Type::kF32) > 0)
    throw DriverError("the device flushes subnormal floats to zero; Math::kFast accepts that");
}

}  // namespace pbricks::runtime

#include "runtime/providers/spirv_module.hpp"

#include <algorithm>
#include <bit>

#include "codegen/argument_table.hpp"

namespace pbricks::runtime {

SpirvModule::SpirvModule(const codegen::Program& program)
    : workers_(static_cast<std::size_t>(program.workers)),
      direct_arguments_(codegen::DirectArguments(program)) {
  for (const codegen::Argument& argument : program.arguments) is_buffer_.push_back(argument.IsBuffer());
}

void OfferSubGroupSize(codegen::Target& target, std::size_t size) {
  // Requiring a size needs SPIR-V 1.1. Wider sub-groups leave each lane few registers.
  if (target.version >= 11 && std::has_single_bit(size) && size <= 32)
    target.sub_group_size = std::max(target.sub_group_size, static_cast<int>(size));
}

void RequireFloatSupport(const codegen::Program& program, FloatSupport support) {
  if (program.math == codegen::MathMode::kFast) return;
  const ir::Kernel& kernel = program.kernel;
  if (!support.subnormals && std::ranges::count(kernel.registers, ir::Type::kF32) > 0) {
    throw DriverError("the device flushes subnormal floats to zero; Math::kFast accepts that");
  }
  const auto divides = [&](const ir::Instruction& instruction) {
    return (instruction.op == ir::Op::kFDiv || instruction.op == ir::Op::kSqrt) &&
           kernel.TypeOf(instruction.Result()) == ir::Type::kF32;
  };
  if (!support.exact_divide_and_sqrt && ir::Contains(kernel.body, divides)) {
    throw DriverError(
        "the device does not round float division and sqrt correctly; Math::kFast accepts that");
  }
}

}  // namespace pbricks::runtime

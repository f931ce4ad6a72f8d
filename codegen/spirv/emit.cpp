#include "codegen/spirv/emit.hpp"

#include <cstring>
#include <spirv-tools/optimizer.hpp>

#include "codegen/spirv/checked.hpp"
#include "codegen/spirv/legalize.hpp"
#include "codegen/spirv/translate.hpp"

namespace pbricks::codegen {
namespace {

using spirv::Words;

/// The OpenCL environments of SPIRV-Tools end at SPIR-V 1.2, before sub-group shuffles.
constexpr spv_target_env kKernelEnvironment = SPV_ENV_UNIVERSAL_1_3;

/// SPIRV-Tools takes quadratic time in the number of blocks, so the driver gets larger kernels as they are.
constexpr int kMostConstructsChecked = 1500;

int CountConstructs(const ir::Kernel& kernel) {
  int count = 0;
  ir::Walk(kernel.body,
           [&](const ir::Instruction& instruction) { count += instruction.regions.empty() ? 0 : 1; });
  return count;
}

spvtools::MessageConsumer AppendTo(std::string& log) {
  return [&log](spv_message_level_t, const char*, const spv_position_t&, const char* message) {
    log += message;
  };
}

/// Most of the optimiser's passes assume a shader: structured control flow, logical pointers and
/// loose floating point. These assume none of that, and the driver does the rest.
Words ValidateAndOptimize(const Words& module, spirv::Dialect dialect) {
  std::string log;
  spvtools::Optimizer optimizer(dialect == spirv::Dialect::kShader ? SPV_ENV_VULKAN_1_3 : kKernelEnvironment);
  optimizer.SetMessageConsumer(AppendTo(log));
  if (dialect == spirv::Dialect::kKernel) optimizer.RegisterPass(spvtools::CreateBlockMergePass());
  optimizer.RegisterPass(spvtools::CreateEliminateDeadConstantPass());
  optimizer.RegisterPass(spvtools::CreateCompactIdsPass());
  spvtools::OptimizerOptions options;
  options.set_run_validator(true);
  Words optimized;
  if (!optimizer.Run(module.data(), module.size(), &optimized, options)) {
    throw Unsupported("SPIRV-Tools rejected the kernel's module: " + log);
  }
  return optimized;
}

}  // namespace

std::string EmitSpirv(const Program& program) {
  ir::Kernel kernel = program.kernel;
  spirv::Legalize(kernel, program.target);
  return CheckedSpirv(spirv::Translate(kernel, program), kernel, spirv::Dialect::kKernel);
}

std::string CheckedSpirv(Words module, const ir::Kernel& kernel, spirv::Dialect dialect) {
  if (CountConstructs(kernel) <= kMostConstructsChecked) module = ValidateAndOptimize(module, dialect);
  return {reinterpret_cast<const char*>(module.data()), module.size() * sizeof(Words::value_type)};
}

std::string DisassembleSpirv(std::string_view module) {
  Words words(module.size() / sizeof(Words::value_type));
  if (!words.empty()) std::memcpy(words.data(), module.data(), words.size() * sizeof(Words::value_type));
  std::string log;
  spvtools::SpirvTools tools(SPV_ENV_UNIVERSAL_1_5);
  tools.SetMessageConsumer(AppendTo(log));
  std::string text;
  if (!tools.Disassemble(words, &text,
                         SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES | SPV_BINARY_TO_TEXT_OPTION_INDENT)) {
    throw std::invalid_argument("the bytes are no SPIR-V module: " + log);
  }
  return text;
}

}  // namespace pbricks::codegen

#include "runtime/job/side_kernel.hpp"

#include <algorithm>
#include <cstring>

#include "codegen/dispatch.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/support/intern_table.hpp"
#include "runtime/support/log.hpp"

namespace pbricks::runtime {
namespace {

using codegen::JoinKernel;
using Kind = codegen::Argument::Kind;

constinit InternTable<SideKernel, 64> side_kernels;

/// True if the kernel reads nothing of the host's but its constant.
bool IsSelfContained(const ir::Kernel& kernel) {
  return kernel.reach == ir::Reach::kAnywhere && kernel.parameters.back().kind == ir::ParameterKind::kClosure;
}

codegen::Request RequestFor(const ir::Kernel& kernel) {
  codegen::Request request{.check_bounds = false};
  for (int index = 0; index < std::ssize(kernel.parameters); ++index) {
    const ir::ParameterKind kind = kernel.parameters[index].kind;
    if (kind == ir::ParameterKind::kGroupItem) request.facts.shapes[index] = {{JoinKernel::kItems, 1, 1}};
    if (kind == ir::ParameterKind::kGroupArray)
      request.facts.shapes[index] = {{JoinKernel::kSharedWords, 1, 1}};
  }
  return request;
}

bool CanGive(const codegen::Argument& argument) {
  return argument.kind == Kind::kStream || argument.kind == Kind::kHostValue ||
         argument.kind == Kind::kDispatch ||
         (argument.kind == Kind::kExtent && argument.index == ir::kDomain);
}

}  // namespace

const SideKernel* SideKernel::On(const CachedKernel& kernel, Accelerator& device, Counters& counters) {
  const auto matches = [&](const SideKernel& known) {
    return &known.kernel_ == &kernel && &known.device_ == &device;
  };
  const SideKernel& found = side_kernels.Get(kernel.GetDigest()[0], matches, kernel, device, counters);
  return found.code_ != nullptr ? &found : nullptr;
}

SideKernel::SideKernel(const CachedKernel& kernel, Accelerator& device, Counters& counters)
    : kernel_(kernel), device_(device) {
  if (!IsSelfContained(kernel.Ir())) return;
  try {
    Choice choice;
    variant_.emplace(kernel, &device, RequestFor(kernel.Ir()), false).Pick(choice, counters);
    if (std::ranges::all_of(choice.code->program.arguments, CanGive)) code_ = choice.code;
  } catch (const codegen::Unsupported& error) {
    Log(LogLevel::kInfo,
        "the host does the work of '" + kernel.Ir().name + "' for " + device.Name() + ": " + error.what());
  }
}

void SideKernel::Queue(std::int64_t groups, std::span<const std::byte> constant,
                       const std::function<LaunchArgument(int)>& memory_of, StagedQueue& queue) const {
  const ir::Extents domain{{groups * JoinKernel::kItems, 1, 1}};
  const codegen::Dispatch dispatch = codegen::PlanDispatches(code_->program, domain, {{}, domain.lengths})[0];
  codegen::SmallVector<LaunchArgument, 32> values;
  for (const codegen::Argument& argument : code_->program.arguments) {
    LaunchArgument& value = values.emplace_back();
    switch (argument.kind) {
      case Kind::kStream: value = memory_of(argument.index); break;
      case Kind::kDispatch: value.value = dispatch.words[argument.index]; break;
      case Kind::kExtent: value.value = domain.Get(argument.measure); break;
      default: std::memcpy(&value.value, &constant[argument.source.offset], argument.source.size);
    }
  }
  queue.Launch(*code_->module, dispatch.teams, {values.data(), values.size()});
}

}  // namespace pbricks::runtime

#include "runtime/job/device_join.hpp"

#include <algorithm>
#include <cstring>

#include "codegen/join.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/arguments.hpp"
#include "runtime/job/derived.hpp"
#include "runtime/job/key.hpp"
#include "runtime/support/intern_table.hpp"

namespace pbricks::runtime {
namespace {

using codegen::JoinKernel;

constinit InternTable<DeviceJoin, 256> joins;

/// It gives the shapes. The memory and the words are each launch's own.
Job JobOf(const ir::Kernel& kernel) {
  const ir::Extents group{{JoinKernel::kItems, 1, 1}};
  std::vector<Operand> operands;
  for (const auto& [kind, size] : std::span(kernel.parameters).first(kernel.parameters.size() - 1)) {
    operands.push_back(kind == ir::ParameterKind::kConstant
                           ? MakeConstant(std::vector<std::byte>(size))
                           : MakeOperand("a join's data", kind, size, size, {}));
  }
  operands[JoinKernel::kGroup].extents = group;
  operands[JoinKernel::kShared].extents = {{JoinKernel::kSharedWords, 1, 1}};
  return MakeJob(CachedKernel::Of(ir::Store(kernel)), {}, group, std::move(operands));
}

}  // namespace

const DeviceJoin* DeviceJoin::For(const Job& job, const Code& code, const codegen::Dispatches& dispatches,
                                  Accelerator& device, Counters& counters) {
  const auto is_stream = [&](const codegen::Partial& partial) {
    return job.operands[partial.parameter].storage != nullptr;
  };
  if (code.program.partials.empty() || !std::ranges::all_of(code.program.partials, is_stream) ||
      dispatches.size() != 1 || dispatches[0].TeamCount() > JoinKernel::kMostTeams) {
    return nullptr;
  }
  const DeviceJoin& join = joins.Get(
      reinterpret_cast<std::uintptr_t>(&code) / sizeof(Code),
      [&](const DeviceJoin& known) { return &known.reducer_ == &code; }, code, device, counters);
  return join.joiner_ != nullptr ? &join : nullptr;
}

DeviceJoin::DeviceJoin(const Code& code, Accelerator& device, Counters& counters) : reducer_(code) {
  const std::optional<ir::Kernel> kernel = codegen::MakeJoinKernel(code.program);
  if (!kernel) return;
  job_ = JobOf(*kernel);
  try {
    const Code& joiner = *job_.kernel->On(&device).Choose(KeyOf(job_, job_.Whole(), &device), counters).code;
    dispatch_ = codegen::PlanDispatches(joiner.program, job_.domain, job_.Whole())[0];
    // The words of dozens of reductions no longer fit the arguments.
    if (joiner.program.table_bytes == 0 && !joiner.has_status) joiner_ = &joiner;
  } catch (const codegen::Unsupported& error) {
    Log(LogLevel::kInfo, "the host joins a reduction, since " + device.Name() + " cannot: " + error.what());
  }
}

void DeviceJoin::Queue(std::int64_t teams, Buffer* records, std::optional<int> status,
                       std::span<const LaunchArgument> operands, StagedQueue& queue) const {
  const std::vector<codegen::Partial>& partials = reducer_.program.partials;
  codegen::SmallVector<std::uint64_t, 9> words;
  words.push_back(teams);
  for (const codegen::Partial& partial : partials) {
    const std::optional<std::uint64_t> filled = queue.TakeFill(*operands[partial.parameter].buffer);
    words.push_back(filled.has_value() ? 1 : 0);
    words.push_back(filled.value_or(0));
  }
  const auto value_of = [&](const codegen::Argument& argument) -> LaunchArgument {
    if (argument.kind == codegen::Argument::Kind::kHostValue) {
      LaunchArgument scalar;
      std::memcpy(&scalar.value, reinterpret_cast<const std::byte*>(words.data()) + argument.source.offset,
                  argument.source.size);
      return scalar;
    }
    if (!argument.IsBuffer()) return {nullptr, ScalarValue(job_, argument, dispatch_)};
    if (argument.index == JoinKernel::kRecords) return {records};
    if (argument.index == JoinKernel::kStatus) return queue.StatusArgument(status.value());
    return operands[partials[argument.index - JoinKernel::kFirstTarget].parameter];
  };
  codegen::SmallVector<LaunchArgument, 32> values;
  for (const codegen::Argument& argument : joiner_->program.arguments) values.push_back(value_of(argument));
  queue.Launch(*joiner_->module, dispatch_.teams, {values.data(), values.size()});
}

}  // namespace pbricks::runtime

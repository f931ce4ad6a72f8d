#include "runtime/job/device_join.hpp"

#include <algorithm>

#include "codegen/join.hpp"
#include "pbricks/detail/fold.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/support/intern_table.hpp"

namespace pbricks::runtime {
namespace {

using codegen::JoinKernel;

constinit InternTable<DeviceJoin, 256> joins;

/// The stream parameters of detail::Fold.
enum FoldParameter : std::uint8_t { kFoldRecords = 1, kFoldStatus = 2 };

bool IsCustom(const codegen::Partial& partial) { return partial.role == codegen::Partial::Role::kCustom; }

}  // namespace

const DeviceJoin* DeviceJoin::For(const Job& job, const Code& code, const codegen::Dispatches& dispatches,
                                  Accelerator& device, Counters& counters) {
  const auto is_ready = [&](const codegen::Partial& partial) {
    const Operand& target = job.operands[partial.parameter];
    return target.storage &&
           (IsCustom(partial) ? target.fold != nullptr : partial.role == codegen::Partial::Role::kValue);
  };
  if (code.program.partials.empty() || !std::ranges::all_of(code.program.partials, is_ready) ||
      dispatches.size() != 1 || dispatches[0].TeamCount() > JoinKernel::kMostTeams) {
    return nullptr;
  }
  const DeviceJoin& join = joins.Get(
      reinterpret_cast<std::uintptr_t>(&code) / sizeof(Code),
      [&](const DeviceJoin& known) { return &known.reducer_ == &code; }, job, code, device, counters);
  return join.is_possible_ ? &join : nullptr;
}

DeviceJoin::DeviceJoin(const Job& job, const Code& code, Accelerator& device, Counters& counters)
    : reducer_(code) {
  const auto compile = [&](const CachedKernel& kernel) {
    const SideKernel* compiled = SideKernel::On(kernel, device, counters);
    is_possible_ = is_possible_ && compiled != nullptr;
    return compiled;
  };
  for (const codegen::Partial& partial : code.program.partials)
    folds_.push_back(IsCustom(partial) ? compile(*job.operands[partial.parameter].fold) : nullptr);
  if (!std::ranges::all_of(code.program.partials, IsCustom))
    built_in_ = compile(CachedKernel::Of(ir::Store(codegen::MakeJoinKernel(code.program))));
}

void DeviceJoin::Queue(const Job& job, std::int64_t teams, Buffer* records, std::optional<int> status,
                       std::span<const LaunchArgument> operands, StagedQueue& queue) const {
  const codegen::Program& program = reducer_.program;
  // Without a status, neither kernel looks at that argument.
  const LaunchArgument faults = status ? queue.StatusArgument(*status) : LaunchArgument{records};
  codegen::SmallVector<LaunchArgument, 4> targets;
  codegen::SmallVector<std::uint64_t, 9> words;
  words.push_back(teams);
  for (std::size_t index = 0; index < folds_.size(); ++index) {
    const codegen::Partial& partial = program.partials[index];
    const LaunchArgument target = operands[partial.parameter];
    if (folds_[index] == nullptr) {
      const std::optional<std::uint64_t> filled = queue.TakeFill(*target.buffer);
      targets.push_back(target);
      words.push_back(filled.has_value() ? 1 : 0);
      words.push_back(filled.value_or(0));
      continue;
    }
    const auto memory_of = [&](int parameter) {
      return parameter == kFoldRecords ? LaunchArgument{records} : parameter == kFoldStatus ? faults : target;
    };
    // First each team's workers, then the teams.
    const std::int64_t size = job.operands[partial.parameter].info->element_size;
    const std::array<detail::FoldPlan, 2> plans{
        {{partial.offset, program.partial_bytes, size, partial.count, status ? 1 : 0, 0},
         {partial.offset, 0, program.partial_bytes, teams, status ? 1 : 0, 1}}};
    for (const detail::FoldPlan& plan : plans)
      folds_[index]->Queue(plan.is_last != 0 ? 1 : teams, std::as_bytes(std::span(&plan, 1)),
                           std::cref(memory_of), queue);
  }
  if (built_in_ == nullptr) return;
  const auto memory_of = [&](int parameter) {
    if (parameter == JoinKernel::kRecords) return LaunchArgument{records};
    return parameter == JoinKernel::kStatus ? faults : targets[parameter - JoinKernel::kFirstTarget];
  };
  built_in_->Queue(1, std::as_bytes(std::span(words.data(), words.size())), std::cref(memory_of), queue);
}

}  // namespace pbricks::runtime

#include "runtime/host/cpu.hpp"

#include <array>
#include <atomic>
#include <cstring>
#include <utility>

#include "runtime/host/claim.hpp"
#include "runtime/host/cores.hpp"
#include "runtime/host/data_whereabouts.hpp"
#include "runtime/host/thread_tables.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/arguments.hpp"
#include "runtime/support/floating_point.hpp"

namespace pbricks::runtime {
namespace {

/// True if an element below all of the team's has faulted, so that the team cannot change the error.
bool IsPastFault(const Job& job, const codegen::Dispatch& dispatch, codegen::Status& status,
                 ir::Triple team) {
  using codegen::Dispatch;
  const std::uint64_t lowest = std::atomic_ref(status.words[0]).load(std::memory_order_relaxed);
  if (lowest == codegen::Status::kClear) return false;
  for (int axis = 0; axis < 3; ++axis) {
    team[axis] =
        dispatch.words[Dispatch::kBegin + axis] + team[axis] * dispatch.words[Dispatch::kStep + axis];
    if (job.group_item >= 0) team[axis] *= job.operands[job.group_item].extents.lengths[axis];
  }
  return std::cmp_greater(dispatch.FlatIndex(team) - dispatch.words[Dispatch::kFirstIndex],
                          lowest >> codegen::Status::kPayloadBits);
}

/// Makes the record of a team that did not run say that it used no operator.
void LeaveNoUses(const codegen::Program& program, std::byte* record) {
  for (const codegen::Partial& partial : program.partials) {
    if (partial.role == codegen::Partial::Role::kFirstUse)
      std::memcpy(record + partial.offset, &Outcome::kNever, sizeof(Outcome::kNever));
  }
}

std::int64_t ElementsOf(const codegen::Program& program, const codegen::Dispatch& dispatch) {
  std::int64_t elements = program.workload.group.Size();
  for (int axis = 0; axis < 3; ++axis)
    elements *=
        dispatch.words[codegen::Dispatch::kEnd + axis] - dispatch.words[codegen::Dispatch::kBegin + axis];
  return elements;
}

codegen::Dispatches Plan(const Job& job, const codegen::Program& program, const ir::Box& box) {
  static constinit thread_local DataWhereabouts data;
  codegen::Dispatches dispatches = codegen::PlanDispatches(program, job.domain, box);
  if (dispatches.front().TeamCount() > 1) {
    data.NoteSpread(box.Size());
    return dispatches;
  }
  // The teams decide the order of a reduction, and a single one needs no locks for its atomics.
  const bool spreads =
      data.IsSpread(box.Size()) && program.partials.empty() && program.hints.unshared.empty();
  return spreads ? codegen::PlanDispatches(program, job.domain, box, true) : dispatches;
}

/// Runs the teams of one dispatch. Unless there is a fault, a core needs nothing of the caller's but this.
struct alignas(64) Teams {
  void operator()(std::int64_t begin, std::int64_t end) const {
    alignas(64) std::array<std::byte, 16 << 10> on_stack;
    const std::int64_t bytes = code.program.scratch_bytes;
    const HostBlock on_heap = bytes > std::ssize(on_stack) ? HostBlock::Spare(bytes) : HostBlock();
    void* scratch = on_heap.Data() != nullptr ? on_heap.Data() : on_stack.data();
    const std::uint64_t* own = tables != nullptr ? tables->Arguments() : arguments.data();
    const DefaultFloatingPoint environment;
    auto x = static_cast<std::int32_t>(begin % width);
    auto y = static_cast<std::int32_t>(begin / width % height);
    auto z = static_cast<std::int32_t>(begin / width / height);
    for (std::int64_t team = begin; team < end; ++team) {
      if (IsPastFault(job, dispatch, status, {x, y, z})) {
        LeaveNoUses(code.program, partials + team * code.program.partial_bytes);
      } else {
        code.entry(own, scratch, x, y, z);
      }
      if (++x < width) continue;
      x = 0;
      if (++y < height) continue;
      y = 0;
      ++z;
    }
  }

  const Job& job;
  const Code& code;
  const codegen::Dispatch& dispatch;
  std::byte* partials;
  std::int32_t width = static_cast<std::int32_t>(dispatch.teams[0]);
  std::int32_t height = static_cast<std::int32_t>(dispatch.teams[1]);
  ThreadTables* tables = nullptr;
  mutable codegen::Status status;
  codegen::SmallVector<std::uint64_t, 32> arguments;
};

}  // namespace

CpuRunner::CpuRunner(const Job& job, const Code& code, std::span<std::byte* const> memory, bool is_alone)
    : job_(job),
      code_(code),
      memory_(memory),
      is_alone_(is_alone),
      tables_(GatherTables(job, code.program)) {}

void CpuRunner::Run(const ir::Box& box, Outcome& outcome) const {
  std::optional<Claim> claim;
  if (is_alone_ && !code_.program.hints.unshared.empty()) claim.emplace(job_);
  for (const codegen::Dispatch& dispatch : Plan(job_, code_.program, box)) {
    if (!outcome.HasFault()) RunDispatch(dispatch, outcome);
  }
}

void CpuRunner::RunDispatch(codegen::Dispatch dispatch, Outcome& outcome) const {
  const codegen::Program& program = code_.program;
  const int threads = ThreadsFor(dispatch.TeamCount());
  std::vector<codegen::Tally> copied;
  if (is_alone_ && threads > 1)
    copied = ThreadTables::Choose(job_, program, ElementsOf(program, dispatch), threads);
  std::int64_t& unshared = dispatch.words[codegen::Dispatch::kUnshared];
  unshared = is_alone_ && threads == 1 ? -1 : 0;
  for (int parameter = 0; parameter < std::ssize(job_.operands) && unshared != 0; ++parameter) {
    if (job_.operands[parameter].IsPublic()) unshared &= ~codegen::Dispatch::BitOf(parameter);
  }
  for (const codegen::Tally& tally : copied) unshared |= codegen::Dispatch::BitOf(tally.parameter);

  const HostBlock partials(program.partial_bytes * dispatch.TeamCount());
  const HostBlock prints = HostBlock::Spare(code_.has_prints ? codegen::kPrintWords * 8 : 0);
  if (code_.has_prints) std::memset(prints.Data(), 0, 8);
  Teams teams{job_, code_, dispatch, partials.Data()};
  const auto value_of = [&](const codegen::Argument& argument) -> std::uint64_t {
    using enum codegen::Argument::Kind;
    switch (argument.kind) {
      case kStream: return reinterpret_cast<std::uintptr_t>(memory_[argument.index]);
      case kTables: return reinterpret_cast<std::uintptr_t>(tables_.Data());
      case kStatus: return reinterpret_cast<std::uintptr_t>(&teams.status);
      case kPartials: return reinterpret_cast<std::uintptr_t>(partials.Data());
      case kPrints: return reinterpret_cast<std::uintptr_t>(prints.Data());
      default: return ScalarValue(job_, argument, dispatch);
    }
  };
  for (const codegen::Argument& argument : program.arguments) teams.arguments.push_back(value_of(argument));

  std::optional<ThreadTables> tables;
  if (!copied.empty()) {
    teams.tables = &tables.emplace(job_, program, std::move(copied),
                                   std::span(teams.arguments.data(), teams.arguments.size()));
  }
  if (threads == 1) {
    teams(0, dispatch.TeamCount());
  } else {
    OnAllCores(dispatch.TeamCount(), !program.workload.uneven, teams);
  }
  if (tables) tables->Merge(memory_);

  outcome.AddStatus(job_, teams.status, dispatch);
  outcome.AddPartials(job_, program, partials.Data(), dispatch.TeamCount());
  if (code_.has_prints) outcome.AddPrints(job_, reinterpret_cast<const std::uint64_t*>(prints.Data()));
}

}  // namespace pbricks::runtime

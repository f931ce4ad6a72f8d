#include "runtime/host/cpu.hpp"

#include <array>
#include <cfenv>

#include "runtime/host/cores.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/arguments.hpp"

namespace pbricks::runtime {
namespace {

/// Rounds to nearest, keeps subnormals and masks traps, whatever the program has set: -ffast-math
/// flushes subnormals process-wide, and idle lanes compute on anything.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
#ifdef __x86_64__
  // JIT code never uses the x87 unit, whose state is slow to save.
  DefaultFloatingPoint() : saved_(__builtin_ia32_stmxcsr()) {
    __builtin_ia32_ldmxcsr(0x1f80 | (saved_ & 0x3f));
  }
  ~DefaultFloatingPoint() { __builtin_ia32_ldmxcsr(saved_); }

 private:
  unsigned saved_;
#else
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
#endif
};

}  // namespace

CpuRunner::CpuRunner(const Job& job, const Code& code, std::span<std::byte* const> memory)
    : job_(job), code_(code), memory_(memory), tables_(GatherTables(job, code.program)) {}

void CpuRunner::Run(const ir::Box& box, Outcome& outcome) const {
  const codegen::Dispatches dispatches = codegen::PlanDispatches(code_.program, job_.domain, box);
  for (const codegen::Dispatch& dispatch : dispatches) {
    if (!outcome.HasFault()) RunDispatch(dispatch, outcome);
  }
}

void CpuRunner::RunDispatch(const codegen::Dispatch& dispatch, Outcome& outcome) const {
  const codegen::Program& program = code_.program;
  codegen::Status status;
  const HostBlock partials(program.partial_bytes * dispatch.TeamCount());
  const HostBlock prints(code_.has_prints ? codegen::kPrintWords * 8 : 0);
  const auto value_of = [&](const codegen::Argument& argument) -> std::uint64_t {
    using enum codegen::Argument::Kind;
    switch (argument.kind) {
      case kStream: return reinterpret_cast<std::uintptr_t>(memory_[argument.index]);
      case kTables: return reinterpret_cast<std::uintptr_t>(tables_.Data());
      case kStatus: return reinterpret_cast<std::uintptr_t>(&status);
      case kPartials: return reinterpret_cast<std::uintptr_t>(partials.Data());
      case kPrints: return reinterpret_cast<std::uintptr_t>(prints.Data());
      default: return ScalarValue(job_, argument, dispatch);
    }
  };
  std::vector<std::uint64_t> arguments;
  arguments.reserve(program.arguments.size());
  for (const codegen::Argument& argument : program.arguments) arguments.push_back(value_of(argument));

  const auto run = [&](std::int64_t begin, std::int64_t end) {
    RunTeams(dispatch, arguments.data(), begin, end);
  };
  OnAllCores(dispatch.TeamCount(), !job_.kernel->GetUsage().has_loops, std::cref(run));

  outcome.AddStatus(job_, status, dispatch);
  outcome.AddPartials(job_, program, partials.Data(), dispatch.TeamCount());
  if (code_.has_prints) outcome.AddPrints(job_, reinterpret_cast<const std::uint64_t*>(prints.Data()));
}

void CpuRunner::RunTeams(const codegen::Dispatch& dispatch, const std::uint64_t* arguments,
                         std::int64_t begin, std::int64_t end) const {
  alignas(64) std::array<std::byte, 16 << 10> on_stack;
  const std::int64_t bytes = code_.program.scratch_bytes;
  const HostBlock on_heap(bytes > std::int64_t{sizeof on_stack} ? bytes : 0);
  void* scratch = on_heap.Data() != nullptr ? on_heap.Data() : on_stack.data();
  const DefaultFloatingPoint environment;
  const auto width = static_cast<std::int32_t>(dispatch.teams[0]);
  const auto height = static_cast<std::int32_t>(dispatch.teams[1]);
  auto x = static_cast<std::int32_t>(begin % width);
  auto y = static_cast<std::int32_t>(begin / width % height);
  auto z = static_cast<std::int32_t>(begin / width / height);
  for (std::int64_t team = begin; team < end; ++team) {
    code_.entry(arguments, scratch, x, y, z);
    if (++x < width) continue;
    x = 0;
    if (++y < height) continue;
    y = 0;
    ++z;
  }
}

}  // namespace pbricks::runtime

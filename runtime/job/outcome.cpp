#include "runtime/job/outcome.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "pbricks/detail/descriptor.hpp"
#include "pbricks/errors.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/faults.hpp"
#include "runtime/support/bytes.hpp"
#include "runtime/support/floating_point.hpp"

namespace pbricks::runtime {
namespace {

void Join(const Job& job, int parameter, ir::Combiner combiner, void* running, const void* value) {
  const auto blame = [&](const std::string& detail) {
    return KernelError(Prefix(job.GetLocation()) + "the operator of " + job.Describe(parameter) +
                           " threw while joining the elements' results" + detail,
                       0);
  };
  try {
    const DefaultFloatingPoint environment;
    job.operands[parameter].info->join(running, value, static_cast<detail::Combiner>(combiner));
  } catch (const std::exception& error) {
    throw blame(std::string(": ") + error.what());
  } catch (...) {
    throw blame("");
  }
}

/// Joins `count` values into the first, in pairs, which keeps a floating sum's error small. A device joins in
/// the same order: see codegen/join.cpp.
template <class JoinTwo>
void FoldTree(std::byte* first, std::int64_t count, std::int64_t stride, const JoinTwo& join) {
  for (std::int64_t gap = 1; gap < count; gap *= 2) {
    for (std::int64_t at = 0; at + gap < count; at += 2 * gap)
      join(first + at * stride, first + (at + gap) * stride);
  }
}

/// The teams' floats of a sum or product of halves, rounded only at the end.
_Float16 JoinWidened(ir::Combiner combiner, std::byte* first, std::int64_t count, std::int64_t stride) {
  const DefaultFloatingPoint environment;
  FoldTree(first, count, stride, [&](void* running, const void* value) {
    detail::Reducer<Reduce<float>>::kJoin(running, value, static_cast<detail::Combiner>(combiner));
  });
  return static_cast<_Float16>(detail::LoadUnaligned<float>(first));
}

std::byte* TargetOf(const Operand& reduction, Counters& counters) {
  return reduction.storage ? reduction.storage->Fetch(reduction.storage->All(), counters) : reduction.host;
}

}  // namespace

void Outcome::AddFault(std::int64_t index, std::string message) {
  if (index >= fault_index_) return;
  fault_index_ = index;
  fault_ = std::move(message);
}

Outcome::Running& Outcome::Find(int parameter, ir::Combiner combiner) {
  for (Running& running : reductions_) {
    if (running.parameter == parameter && running.combiner == combiner) return running;
  }
  return reductions_.emplace_back(Running{parameter, combiner});
}

void Outcome::AddValue(const Job& job, int parameter, ir::Combiner combiner, const void* value) {
  Running& running = Find(parameter, combiner);
  running.value.append(static_cast<const char*>(value), job.operands[parameter].info->element_size);
  for (std::int64_t carries = running.count++; carries % 2 == 1; carries /= 2) running.JoinLastTwo(job);
}

void Outcome::Running::JoinLastTwo(const Job& job) {
  const std::size_t size = job.operands[parameter].info->element_size;
  char* last = value.data() + value.size() - size;
  Join(job, parameter, combiner, last - size, last);
  value.resize(value.size() - size);
}

void Outcome::Running::JoinAll(const Job& job) {
  while (std::ssize(value) > job.operands[parameter].info->element_size) JoinLastTwo(job);
  count = value.empty() ? 0 : 1;
}

void Outcome::AddUse(int parameter, ir::Combiner combiner, std::int64_t index) {
  std::optional<std::int64_t>& first = Find(parameter, combiner).first_use;
  first = std::min(first.value_or(kNever), index);
}

void Outcome::AddStatus(const Job& job, const codegen::Status& status, const codegen::Dispatch& dispatch) {
  if (const std::optional<codegen::Fault> fault = status.Decode(dispatch)) {
    const std::int64_t index = fault->index;
    AddFault(index,
             fault->site == codegen::Fault::kMissedBarrier
                 ? DescribeFault(
                       job, index, ir::Location{},
                       "starts a group of which only a part reached a barrier; SeqBrick tells which part")
                 : DescribeFault(job, index, job.kernel->Ir().sites.at(fault->site), fault->value));
  }
}

void Outcome::AddPartials(const Job& job, const codegen::Program& program, std::byte* records,
                          std::int64_t teams) {
  const std::int64_t stride = program.partial_bytes;
  for (const codegen::Partial& partial : program.partials) {
    const Operand& operand = job.operands[partial.parameter];
    std::byte* first = records + partial.offset;
    if (partial.role == codegen::Partial::Role::kFirstUse) {
      for (std::int64_t team = 0; team < teams; ++team) {
        std::int64_t index = 0;
        std::memcpy(&index, first + team * stride, sizeof(index));
        AddUse(partial.parameter, partial.combiner, index);
      }
      continue;
    }
    // A custom operator never sees what an element that faulted may have left half done.
    if (HasFault()) continue;
    if (partial.role == codegen::Partial::Role::kValue && partial.type == ir::Type::kF32 &&
        operand.info->element_size == 2) {
      const _Float16 total = JoinWidened(partial.combiner, first, teams, stride);
      AddValue(job, partial.parameter, partial.combiner, &total);
      continue;
    }
    const auto join = [&](void* running, const void* value) {
      Join(job, partial.parameter, partial.combiner, running, value);
    };
    for (std::int64_t team = 0; partial.count > 1 && team < teams; ++team)
      FoldTree(first + team * stride, partial.count, operand.info->element_size, join);
    FoldTree(first, teams, stride, join);
    AddValue(job, partial.parameter, partial.combiner, first);
  }
}

void Outcome::AddPrints(const Job& job, const std::uint64_t* words) { printed_.Add(job, words); }

void Outcome::Merge(const Job& job, const Outcome& later) {
  if (later.HasFault()) AddFault(later.fault_index_, later.fault_);
  for (Running running : later.reductions_) {
    running.JoinAll(job);
    if (running.first_use) AddUse(running.parameter, running.combiner, *running.first_use);
    if (!running.value.empty()) AddValue(job, running.parameter, running.combiner, running.value.data());
  }
  printed_.Append(later.printed_);
}

std::string Outcome::Encode() const {
  std::string bytes;
  Put(bytes, fault_index_);
  PutText(bytes, fault_);
  for (const Running& running : reductions_) {
    Put(bytes, running.parameter, running.combiner, running.first_use.value_or(-1), running.count);
    PutText(bytes, running.value);
  }
  return bytes;
}

Outcome Outcome::Decode(std::string_view bytes) {
  Outcome outcome;
  outcome.fault_index_ = Take<std::int64_t>(bytes);
  outcome.fault_ = TakeText(bytes);
  while (!bytes.empty()) {
    Running& running = outcome.reductions_.emplace_back(Running{Take<int>(bytes), Take<ir::Combiner>(bytes)});
    if (const auto first_use = Take<std::int64_t>(bytes); first_use >= 0) running.first_use = first_use;
    running.count = Take<std::int64_t>(bytes);
    running.value = TakeText(bytes);
  }
  return outcome;
}

void Outcome::FindMixedOperators(const Job& job) {
  for (const Running& one : reductions_) {
    for (const Running& other : reductions_) {
      if (&one == &other || one.parameter != other.parameter) continue;
      const std::int64_t both = std::max(one.first_use.value_or(kNever), other.first_use.value_or(kNever));
      if (both < fault_index_)
        AddFault(both, DescribeFault(job, both, {}, MixedReductionDeed(job, one.parameter)));
    }
  }
}

void Outcome::Check(const Job& job) {
  printed_.Write();
  FindMixedOperators(job);
  if (HasFault()) throw KernelError(fault_, fault_index_);
}

void Outcome::JoinTargets(const Job& job, Counters& counters) {
  if (std::exchange(joined_, true)) return;
  std::erase_if(reductions_,
                [](const Running& running) { return running.value.empty() || running.first_use == kNever; });
  for (Running& running : reductions_) {
    const auto* target = reinterpret_cast<const char*>(TargetOf(job.operands[running.parameter], counters));
    running.JoinAll(job);
    std::string total(target, running.value.size());
    Join(job, running.parameter, running.combiner, total.data(), running.value.data());
    running.value = std::move(total);
  }
}

void Outcome::Conclude(const Job& job, Counters& counters) {
  Check(job);
  JoinTargets(job, counters);
  for (const Running& running : reductions_) {
    const Operand& operand = job.operands[running.parameter];
    std::byte* target = TargetOf(operand, counters);
    if (operand.storage) operand.storage->MarkWritten(nullptr, operand.storage->All());
    std::memcpy(target, running.value.data(), running.value.size());
  }
}

}  // namespace pbricks::runtime

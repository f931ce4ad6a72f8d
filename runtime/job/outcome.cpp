#include "runtime/job/outcome.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <utility>

#include "pbricks/errors.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/faults.hpp"
#include "runtime/job/prints.hpp"
#include "runtime/support/bytes.hpp"

namespace pbricks::runtime {
namespace {

void Join(const Job& job, int parameter, ir::Combiner combiner, void* running, const void* value) {
  const auto blame = [&](const std::string& detail) {
    return KernelError(Prefix(job.GetLocation()) + "the operator of " + job.Describe(parameter) +
                           " threw while joining the elements' results" + detail,
                       0);
  };
  try {
    job.operands[parameter].info->join(running, value, static_cast<detail::Combiner>(combiner));
  } catch (const std::exception& error) {
    throw blame(std::string(": ") + error.what());
  } catch (...) {
    throw blame("");
  }
}

/// Joins `count` values into the first, in pairs, which keeps a floating sum's error small.
void FoldTree(const Job& job, int parameter, ir::Combiner combiner, std::byte* first, std::int64_t count,
              std::int64_t stride) {
  for (std::int64_t gap = 1; gap < count; gap *= 2) {
    for (std::int64_t at = 0; at + gap < count; at += 2 * gap) {
      Join(job, parameter, combiner, first + at * stride, first + (at + gap) * stride);
    }
  }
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
  const Operand& operand = job.operands[parameter];
  std::string& running = Find(parameter, combiner).value;
  if (running.empty()) {
    running.assign(static_cast<const char*>(value), operand.info->element_size);
  } else {
    Join(job, parameter, combiner, running.data(), value);
  }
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
    for (std::int64_t team = 0; partial.count > 1 && team < teams; ++team) {
      FoldTree(job, partial.parameter, partial.combiner, first + team * stride, partial.count,
               operand.info->element_size);
    }
    FoldTree(job, partial.parameter, partial.combiner, first, teams, stride);
    AddValue(job, partial.parameter, partial.combiner, first);
  }
}

void Outcome::AddPrints(const Job& job, const std::uint64_t* words) { printed_ += FormatPrints(job, words); }

void Outcome::Merge(const Job& job, const Outcome& later) {
  if (later.HasFault()) AddFault(later.fault_index_, later.fault_);
  for (const Running& running : later.reductions_) {
    if (running.first_use) AddUse(running.parameter, running.combiner, *running.first_use);
    if (!running.value.empty()) AddValue(job, running.parameter, running.combiner, running.value.data());
  }
  printed_ += later.printed_;
}

std::string Outcome::Encode() const {
  std::string bytes;
  Put(bytes, fault_index_);
  PutText(bytes, fault_);
  for (const Running& running : reductions_) {
    Put(bytes, running.parameter, running.combiner, running.first_use.value_or(-1));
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
  if (!printed_.empty()) std::fwrite(printed_.data(), 1, printed_.size(), stdout);
  printed_.clear();
  FindMixedOperators(job);
  if (HasFault()) throw KernelError(fault_, fault_index_);
}

void Outcome::JoinTargets(const Job& job, Counters& counters) {
  if (std::exchange(joined_, true)) return;
  std::erase_if(reductions_,
                [](const Running& running) { return running.value.empty() || running.first_use == kNever; });
  for (Running& running : reductions_) {
    const auto* target = reinterpret_cast<const char*>(TargetOf(job.operands[running.parameter], counters));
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

#include "runtime/host/native.hpp"

#include <algorithm>
#include <atomic>
#include <optional>

#include "runtime/host/cores.hpp"
#include "runtime/host/native_fault.hpp"
#include "runtime/host/native_group.hpp"
#include "runtime/support/floating_point.hpp"
#include "runtime/support/workers.hpp"

namespace pbricks::runtime {
namespace {

detail::Binding BindingOf(const void* data, const ir::Extents& extents) {
  const auto [width, height, depth] = extents.lengths;
  return {const_cast<void*>(data), {width, height, depth, extents.Size(), extents.rank}};
}

/// A kernel without groups counts as one whose groups are single elements.
ir::Box InGroups(const Job& job, ir::Box box) {
  for (int axis = 0; axis < 3 && job.group_item >= 0; ++axis) {
    box.begin[axis] /= job.operands[job.group_item].extents.lengths[axis];
    box.end[axis] /= job.operands[job.group_item].extents.lengths[axis];
  }
  return box;
}

/// How many units run before their reductions are drained and other threads' faults are looked at.
std::int64_t UnitsOfRun(const Job& job, bool in_order) {
  std::int64_t elements = in_order ? INT64_MAX : 1 << 20;
  for (const Operand& operand : job.operands) {
    // It may well add floats. A built-in sum is wide enough by itself.
    if (operand.kind == ir::ParameterKind::kCustomReduce)
      elements = std::min(elements, std::max<std::int64_t>(operand.info->element_size, 1024));
  }
  return job.group_item < 0 ? elements : (elements - 1) / job.operands[job.group_item].extents.Size() + 1;
}

}  // namespace

struct NativeRunner::Worker {
  explicit Worker(const NativeRunner& runner) : frame(runner.job_, runner.memory_) {
    if (runner.job_.group_item >= 0) group.emplace(runner.job_, frame.Bindings(), runner.races_.get());
  }

  NativeFrame frame;
  std::optional<detail::NativeGroup> group;
};

NativeFrame::NativeFrame(const Job& job, std::span<std::byte* const> memory) : job_(job) {
  bindings_.reserve(job.native->parameter_count + 1);
  bindings_.push_back(BindingOf(nullptr, job.domain));
  for (int parameter = 0; parameter < job.native->parameter_count; ++parameter) {
    const Operand& operand = job.operands[parameter];
    const std::byte* data = operand.IsData() ? memory[parameter] : operand.value;
    if (operand.IsReduction()) {
      const auto bytes = std::max<std::int64_t>(operand.info->element_size, sizeof(detail::NativeReduction));
      data = accumulators_.emplace_back(bytes, operand.info->alignment).Data();
    }
    bindings_.push_back(BindingOf(data, operand.extents));
  }
  Reset();
}

void NativeFrame::Reset() {
  for (int parameter = 0; parameter < job_.native->parameter_count; ++parameter) {
    const Operand& operand = job_.operands[parameter];
    if (operand.kind == ir::ParameterKind::kReduce) new (Bindings()[parameter].data) detail::NativeReduction;
    if (operand.kind == ir::ParameterKind::kCustomReduce) operand.info->identity(Bindings()[parameter].data);
  }
}

void NativeFrame::Drain(Outcome& outcome) {
  for (int parameter = 0; parameter < job_.native->parameter_count; ++parameter) {
    const ir::ParameterKind kind = job_.operands[parameter].kind;
    const void* data = Bindings()[parameter].data;
    if (kind == ir::ParameterKind::kCustomReduce && !outcome.HasFault()) {
      outcome.AddValue(job_, parameter, ir::Combiner::kAdd, data);
    }
    const auto* reduction = static_cast<const detail::NativeReduction*>(data);
    if (kind != ir::ParameterKind::kReduce || !reduction->has_value) continue;
    const auto combiner = static_cast<ir::Combiner>(reduction->combiner);
    outcome.AddUse(parameter, combiner, reduction->first_use);
    outcome.AddValue(job_, parameter, combiner, reduction->value);
  }
  Reset();
}

NativeRunner::NativeRunner(const Job& job, std::span<std::byte* const> memory, Order order)
    : job_(job), memory_(memory), in_order_(order != Order::kAny) {
  if (order == Order::kChecked && detail::RaceDetector::IsNeeded(job))
    races_ = std::make_unique<detail::RaceDetector>(job, memory);
}

void NativeRunner::Run(const ir::Box& box, Outcome& outcome) const {
  const ir::Box units = InGroups(job_, box);
  if (!in_order_) return RunOnAllCores(units, outcome);
  Worker worker(*this);
  RunBlock(worker, units, 0, units.Size(), outcome, [] { return false; });
}

template <class IsMoot>
void NativeRunner::RunBlock(Worker& worker, const ir::Box& units, std::int64_t begin, std::int64_t end,
                            Outcome& outcome, const IsMoot& is_moot) const {
  const DefaultFloatingPoint environment(DefaultFloatingPoint::Traps::kKeep);
  const detail::RaceDetector::Scope scope(races_.get());
  const std::int64_t length = UnitsOfRun(job_, in_order_);
  for (std::int64_t count = 0; begin < end && !outcome.HasFault() && !is_moot(); begin += count) {
    count = std::min(length, end - begin);
    RunUnits(worker, units, begin, begin + count, outcome);
  }
}

void NativeRunner::RunUnits(Worker& worker, const ir::Box& units, std::int64_t begin, std::int64_t end,
                            Outcome& outcome) const {
  if (!worker.group) {
    // A box with gaps runs row by row.
    const std::int64_t width = job_.IsConsecutive(units) ? units.Size() : units.Length(0);
    for (std::int64_t at = begin; at < end && !outcome.HasFault();) {
      const std::int64_t row = at / width;
      const std::int64_t count = std::min(end, (row + 1) * width) - at;
      const std::int64_t first =
          at % width + job_.FlatIndex({units.begin[0], units.begin[1] + row % units.Length(1),
                                       units.begin[2] + row / units.Length(1)});
      RunRange(worker.frame, first, first + count, outcome);
      at += count;
    }
    return;
  }
  for (std::int64_t group = begin; group < end && !outcome.HasFault(); ++group) {
    const std::int64_t row = group / units.Length(0);
    worker.group->Run({units.begin[0] + group % units.Length(0), units.begin[1] + row % units.Length(1),
                       units.begin[2] + row / units.Length(1)},
                      outcome);
  }
  worker.frame.Drain(outcome);
}

void NativeRunner::RunRange(NativeFrame& frame, std::int64_t begin, std::int64_t end,
                            Outcome& outcome) const {
  detail::Context context;
  context.bindings = frame.Bindings();
  context.races = races_.get();
  try {
    for (std::int64_t index = begin; index < end; index = races_ ? index + 1 : end) {
      MoveTo(job_, context, index);
      CallKernel(job_, context, races_ ? index + 1 : end);
      context.index = index;
      if (races_) races_->EndElement(index);
    }
  } catch (...) {
    AddCurrentException(job_, context.index, outcome);
  }
  frame.Drain(outcome);
}

void NativeRunner::RunOnAllCores(const ir::Box& units, Outcome& outcome) const {
  const std::int64_t count = units.Size();
  // The blocks depend on nothing but the count, so a floating reduction repeats exactly.
  const std::int64_t wanted = std::clamp<std::int64_t>(count / 2048, 128, 4096);
  const std::int64_t length = (count - 1) / wanted + 1;
  std::vector<Outcome> blocks((count - 1) / length + 1);
  std::atomic<std::int64_t> faulted = std::ssize(blocks);
  const Errand* errand = Errand::Innermost();
  OnAllCores(std::ssize(blocks), false, [&](std::int64_t begin, std::int64_t end) {
    const SharedErrand shared(errand);
    Worker worker(*this);
    for (std::int64_t block = begin; block < end && block < faulted; ++block) {
      const std::int64_t start = block * length;
      RunBlock(worker, units, start, start + std::min(length, count - start), blocks[block],
               [&] { return faulted < block; });
      for (std::int64_t lowest = faulted; blocks[block].HasFault() && block < lowest;)
        faulted.compare_exchange_weak(lowest, block);
    }
  });
  for (const Outcome& block : blocks) outcome.Merge(job_, block);
}

}  // namespace pbricks::runtime

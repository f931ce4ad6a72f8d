#include "runtime/variants.hpp"

#include <algorithm>

#include "runtime/kernel_cache.hpp"

namespace pbricks::runtime {
namespace {

constexpr int kMostVariants = 8;
/// A launch of this many operations is specialised at first sight, while the kernel has had few shapes.
constexpr double kBigLaunch = 1 << 22;
constexpr int kEagerShapes = 3;
/// Otherwise it takes this many equal launches, which together outlast a compilation.
constexpr int kRepeats = 3;

bool IsGroupShape(const Operand& operand) {
  return operand.kind == ir::ParameterKind::kGroupItem || operand.kind == ir::ParameterKind::kGroupArray;
}

bool HasShapes(const Job& job, const std::vector<ir::Extents>& shapes, bool all) {
  if (shapes.empty() || (all && shapes[0] != job.domain)) return false;
  for (std::size_t index = 0; index < job.operands.size(); ++index) {
    const Operand& operand = job.operands[index];
    if ((all || IsGroupShape(operand)) && shapes[index + 1] != operand.extents) return false;
  }
  return true;
}

void CopyShapes(const Job& job, std::vector<ir::Extents>& shapes) {
  shapes.assign(1, job.domain);
  for (const Operand& operand : job.operands) shapes.push_back(operand.extents);
}

bool LoopsOverStreams(const ir::Kernel& kernel) {
  const auto reads_stream = [&](const ir::Instruction& instruction) {
    return instruction.op == ir::Op::kLoad && kernel.objects[instruction.a].kind == ir::ObjectKind::kStream;
  };
  return ir::Contains(kernel.body, [&](const ir::Instruction& loop) {
    return loop.op == ir::Op::kLoop && ir::Contains(loop, reads_stream);
  });
}

int CountKnown(const std::vector<std::optional<ir::Bits>>& values) {
  return static_cast<int>(values.size() - std::ranges::count(values, std::optional<ir::Bits>()));
}

}  // namespace

ir::Bits ReadValue(const Job& job, const ir::HostValue& value) {
  const ir::Object& object = job.kernel->Ir().objects[value.object];
  ir::Bits bits = 0;
  job.ReadHost(object.parameter, object.path, value.offset, ir::ByteWidth(value.type), &bits);
  return bits;
}

void Choice::Record(double seconds, std::int64_t elements) const {
  if (shape_seconds != nullptr) shape_seconds->fetch_add(seconds, std::memory_order_relaxed);
  variant->Record(tuning, is_trial, seconds, elements);
}

Choice Variants::Choose(const Job& job, Report& report) {
  const Flags flags = FlagsOf(job);
  Choice choice;
  std::unique_lock lock(mutex_);
  Entry* entry = FindSpecialised(job, flags);
  if (specialised_ < kMostVariants) {
    History& history = Observe(job);
    choice.shape_seconds = &history.seconds;
    entry = Specialise(job, flags, history, entry);
  }
  if (entry == nullptr || entry->variant->HasFailed()) entry = &Generic(job, flags);
  lock.unlock();
  try {
    entry->variant->Pick(choice, report);
  } catch (const codegen::Unsupported&) {
    if (!entry->specialised) throw;
    return Choose(job, report);
  }
  return choice;
}

Variants::Flags Variants::FlagsOf(const Job& job) const {
  std::int64_t largest = job.domain.Size();
  // Where the order of a sum matters, an address must not decide it.
  Flags flags{static_cast<codegen::MathMode>(job.options->math),
              job.options->check_bounds,
              false,
              device_ != nullptr || !kernel_.IsOrderSensitive(),
              0,
              job.domain.rank > 1 && job.domain.lengths[0] <= ir::Facts::kShortRow,
              job.options->recursion_depth};
  for (const Operand& operand : job.operands) {
    if (!operand.IsData()) continue;
    const std::byte* given = device_ != nullptr ? operand.foreign : operand.host;
    flags.aligned =
        flags.aligned && reinterpret_cast<std::uintptr_t>(given) % 16 == 0 && operand.origin % 16 == 0;
    flags.aliased = flags.aliased || operand.twin >= 0;
    largest = std::max(largest, operand.extents.Size());
  }
  // Below 2^27, a few times a position still fits an int.
  flags.size_bits = largest >> 27 == 0 ? 27 : largest >> 31 == 0 ? 31 : 63;
  return flags;
}

Variants::Entry* Variants::FindSpecialised(const Job& job, const Flags& flags) {
  const std::vector<ir::HostValue>& steering = kernel_.GetUsage().steering_values;
  Entry* best = nullptr;
  for (Entry& entry : entries_) {
    if (!entry.specialised || entry.flags != flags || !HasShapes(job, entry.shapes, true)) continue;
    bool fits = true;
    for (std::size_t index = 0; fits && index < entry.values.size(); ++index) {
      fits = !entry.values[index] || entry.values[index] == ReadValue(job, steering[index]);
    }
    if (fits && (best == nullptr || CountKnown(entry.values) > CountKnown(best->values))) best = &entry;
  }
  return best;
}

Variants::Entry& Variants::Generic(const Job& job, const Flags& flags) {
  for (Entry& entry : entries_) {
    if (!entry.specialised && entry.flags == flags && HasShapes(job, entry.shapes, false)) return entry;
  }
  return Add(job, flags, false, {});
}

Variants::Entry& Variants::Add(const Job& job, const Flags& flags, bool specialised, Values values) {
  codegen::Request request{{}, flags.math, flags.check_bounds, flags.aliased, flags.aligned};
  request.facts.size_bits = flags.size_bits;
  request.facts.short_rows = flags.short_rows;
  request.facts.stack_limit = flags.stack_limit;
  if (specialised) request.facts.shapes[ir::kDomain] = job.domain;
  for (int parameter = 0; parameter < std::ssize(job.operands); ++parameter) {
    const Operand& operand = job.operands[parameter];
    if (IsGroupShape(operand) || (specialised && operand.IsData()))
      request.facts.shapes[parameter] = operand.extents;
  }
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (values[index]) request.facts.values[kernel_.GetUsage().steering_values[index]] = *values[index];
  }
  const bool tunes = specialised && !kernel_.IsOrderSensitive();
  Entry entry{
      flags, {}, specialised, std::move(values), std::make_unique<Variant>(kernel_, device_, request, tunes)};
  CopyShapes(job, entry.shapes);
  return entries_.emplace_back(std::move(entry));
}

Variants::History& Variants::Observe(const Job& job) {
  const std::vector<ir::HostValue>& steering = kernel_.GetUsage().steering_values;
  auto* history =
      std::ranges::find_if(histories_, [&](const History& one) { return HasShapes(job, one.shapes, true); });
  if (history == histories_.end()) {
    history = std::ranges::min_element(histories_, {}, &History::last_use);
    CopyShapes(job, history->shapes);
    history->launches = 0;
    history->seconds = 0;
    history->values.assign(steering.size(), {0, 0, 0, kCompileSeconds});
  }
  for (std::size_t index = 0; index < steering.size(); ++index) {
    ValueHistory& value = history->values[index];
    const ir::Bits bits = ReadValue(job, steering[index]);
    if (history->launches > 0 && bits == value.bits) {
      value.repeats = std::min(value.repeats + 1, kRepeats);
    } else {
      value = {bits, 0, history->seconds, history->launches > 0 ? value.patience * 4 : value.patience};
    }
  }
  history->last_use = ++clock_;
  history->launches = std::min(history->launches + 1, kRepeats + 1);
  return *history;
}

Variants::Entry* Variants::Specialise(const Job& job, const Flags& flags, const History& history,
                                      Entry* present) {
  // Another variant may add in another order, so a kernel that would show it never changes its code.
  const bool may_switch = !kernel_.IsOrderSensitive();
  const auto is_stable = [&](const ValueHistory& value) {
    return may_switch && value.repeats == kRepeats && history.seconds - value.since > value.patience;
  };
  const auto stable = std::ranges::count_if(history.values, is_stable);
  if (present == nullptr) {
    const bool big = static_cast<double>(job.domain.Size()) * kernel_.GetUsage().cost >= kBigLaunch;
    const bool repeated = may_switch && history.launches > kRepeats && history.seconds > kCompileSeconds;
    if (!(big && shape_variants_ < kEagerShapes) && !repeated) return nullptr;
    ++shape_variants_;
  } else if (stable <= CountKnown(present->values)) {
    return present;
  }
  // A loop over a stream gains so much from a constant stride or radius that the first guess is worth making.
  const bool guesses =
      may_switch && specialised_ == 0 && history.launches == 1 && LoopsOverStreams(kernel_.Ir());
  Values values;
  for (const ValueHistory& value : history.values) {
    values.push_back(guesses || is_stable(value) ? std::optional(value.bits) : std::nullopt);
  }
  ++specialised_;
  return &Add(job, flags, true, std::move(values));
}

}  // namespace pbricks::runtime

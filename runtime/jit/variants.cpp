#include "runtime/jit/variants.hpp"

#include <algorithm>

#include "ir/definitions.hpp"
#include "runtime/jit/kernel_cache.hpp"

namespace pbricks::runtime {
namespace {

constexpr int kMostVariants = 32;
/// A program that takes turns among more shapes than this keeps to generic code.
constexpr std::size_t kMostHistories = 32;
/// A launch of this many operations is specialised at first sight, while the kernel has had few shapes.
constexpr double kBigLaunch = 1 << 22;
/// So is one whose elements loop over a stream this long, since a loop's cost is only guessed.
constexpr std::int64_t kBigStream = 1 << 20;
constexpr int kEagerShapes = 3;
/// Otherwise it takes this many equal launches, which together outlast a compilation.
constexpr int kRepeats = 3;

bool IsGroupShape(const ir::Parameter& parameter) {
  return parameter.kind == ir::ParameterKind::kGroupItem || parameter.kind == ir::ParameterKind::kGroupArray;
}

bool HasShapes(const LaunchKey& key, const std::vector<ir::Extents>& shapes) {
  return !shapes.empty() && shapes[0] == key.domain &&
         std::equal(shapes.begin() + 1, shapes.end(), key.shapes.begin());
}

bool HasGroupShapes(const ir::Kernel& kernel, const LaunchKey& key, const std::vector<ir::Extents>& shapes) {
  for (std::size_t index = 0; index < key.shapes.size(); ++index) {
    if (IsGroupShape(kernel.parameters[index]) && shapes[index + 1] != key.shapes[index]) return false;
  }
  return true;
}

void CopyShapes(const LaunchKey& key, std::vector<ir::Extents>& shapes) {
  shapes.assign(1, key.domain);
  shapes.insert(shapes.end(), key.shapes.begin(), key.shapes.end());
}

bool LoopsOverStreams(const ir::Kernel& kernel) {
  const auto reads_stream = [&](const ir::Instruction& instruction) {
    return instruction.op == ir::Op::kLoad && kernel.objects[instruction.a].kind == ir::ObjectKind::kStream;
  };
  return ir::Contains(kernel.body, [&](const ir::Instruction& loop) {
    return loop.op == ir::Op::kLoop && ir::Contains(loop, reads_stream);
  });
}

bool DividesByVariable(const ir::Kernel& kernel) {
  const ir::Definitions definitions(kernel);
  return ir::Contains(kernel.body, [&](const ir::Instruction& division) {
    return ir::Divides(division) && !definitions.Constant(division.operands[1]);
  });
}

bool IsBig(const CachedKernel& kernel, const LaunchKey& key) {
  const auto is_long = [](const ir::Extents& shape) { return shape.Size() >= kBigStream; };
  return static_cast<double>(key.domain.Size()) * kernel.GetUsage().cost >= kBigLaunch ||
         (kernel.GetUsage().has_long_loops && std::ranges::any_of(key.shapes, is_long) &&
          LoopsOverStreams(kernel.Ir()));
}

/// An address is another in each process, so code that held one would never be found in the disk cache.
bool LooksLikeAddress(ir::Bits value) { return value >> 40 != 0 && value >> 48 == 0; }

int CountKnown(const std::vector<std::optional<ir::Bits>>& values) {
  return static_cast<int>(values.size() - std::ranges::count(values, std::optional<ir::Bits>()));
}

}  // namespace

void Choice::Record(double seconds, std::int64_t elements) const {
  const double earned = prominence != nullptr ? prominence->Weigh(seconds) : seconds;
  if (shape_seconds != nullptr) shape_seconds->fetch_add(earned, std::memory_order_relaxed);
  variant->Record(*this, seconds, earned, elements);
}

Choice Variants::Choose(const LaunchKey& key, Counters& counters) {
  Choice choice{.prominence = &prominence_};
  std::unique_lock lock(mutex_);
  Entry* entry = FindSpecialised(key);
  if (specialised_ < kMostVariants) {
    History& history = Observe(key);
    choice.shape_seconds = &history.seconds;
    entry = Specialise(key, history, entry);
  }
  if (entry == nullptr || entry->variant->HasFailed()) entry = &Generic(key);
  lock.unlock();
  try {
    entry->variant->Pick(choice, counters);
  } catch (const codegen::Unsupported&) {
    if (!entry->specialised) throw;
    return Choose(key, counters);
  }
  return choice;
}

Variants::Entry* Variants::FindSpecialised(const LaunchKey& key) {
  Entry* best = nullptr;
  for (Entry& entry : entries_) {
    if (!entry.specialised || entry.flags != key.flags || !HasShapes(key, entry.shapes)) continue;
    bool fits = true;
    for (std::size_t index = 0; fits && index < entry.values.size(); ++index) {
      fits = !entry.values[index] || entry.values[index] == key.values[index];
    }
    if (fits && (best == nullptr || CountKnown(entry.values) > CountKnown(best->values))) best = &entry;
  }
  return best;
}

Variants::Entry& Variants::Generic(const LaunchKey& key) {
  for (Entry& entry : entries_) {
    if (!entry.specialised && entry.flags == key.flags && HasGroupShapes(kernel_.Ir(), key, entry.shapes))
      return entry;
  }
  return Add(key, false, {});
}

Variants::Entry& Variants::Add(const LaunchKey& key, bool specialised, Values values) {
  const LaunchKey::Flags& flags = key.flags;
  codegen::Request request{{}, flags.math, flags.check_bounds, flags.aliased, flags.aligned, flags.gapped};
  request.borrowed = flags.borrowed;
  if (flags.one_lane) request.schedule = codegen::Schedule{};
  request.facts.size_bits = flags.size_bits;
  request.facts.short_rows = flags.short_rows;
  request.facts.broad = flags.broad;
  request.facts.deep = flags.deep;
  request.facts.stack_limit = flags.stack_limit;
  if (specialised) request.facts.shapes[ir::kDomain] = key.domain;
  for (int parameter = 0; parameter < std::ssize(key.shapes); ++parameter) {
    const ir::Parameter& declared = kernel_.Ir().parameters[parameter];
    if (IsGroupShape(declared) || (specialised && declared.kind <= ir::ParameterKind::kScatter))
      request.facts.shapes[parameter] = key.shapes[parameter];
  }
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (values[index]) request.facts.values[kernel_.GetUsage().steering_values[index]] = *values[index];
  }
  const bool tunes = specialised && !kernel_.IsOrderSensitive();
  Entry entry{
      flags, {}, specialised, std::move(values), std::make_unique<Variant>(kernel_, device_, request, tunes)};
  CopyShapes(key, entry.shapes);
  return entries_.emplace_back(std::move(entry));
}

Variants::History& Variants::Observe(const LaunchKey& key) {
  auto history =
      std::ranges::find_if(histories_, [&](const History& one) { return HasShapes(key, one.shapes); });
  if (history == histories_.end()) {
    if (histories_.size() < kMostHistories) histories_.emplace_back();
    history = std::ranges::min_element(histories_, {}, &History::last_use);
    CopyShapes(key, history->shapes);
    history->launches = 0;
    history->seconds = 0;
    history->values.assign(key.values.size(), {0, 0, 0, kCompileSeconds});
  }
  for (std::size_t index = 0; index < key.values.size(); ++index) {
    ValueHistory& value = history->values[index];
    const ir::Bits bits = key.values[index];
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

Variants::Entry* Variants::Specialise(const LaunchKey& key, const History& history, Entry* present) {
  // Another variant may add in another order, so a kernel that would show it never changes its code.
  const bool may_switch = !kernel_.IsOrderSensitive();
  const auto is_stable = [&](const ValueHistory& value) {
    return may_switch && value.repeats == kRepeats && history.seconds - value.since > value.patience &&
           !LooksLikeAddress(value.bits);
  };
  const auto stable = std::ranges::count_if(history.values, is_stable);
  if (present == nullptr) {
    const bool repeated =
        may_switch && (tries_all_ || (history.launches > kRepeats && history.seconds > kCompileSeconds));
    if (!(shape_variants_ < kEagerShapes && IsBig(kernel_, key)) && !repeated) return nullptr;
    ++shape_variants_;
  } else if (stable <= CountKnown(present->values)) {
    return present;
  }
  // A loop over a stream, or a division, gains so much from a constant that the first guess is worth making.
  const bool guesses = may_switch && specialised_ == 0 && history.launches == 1 &&
                       (LoopsOverStreams(kernel_.Ir()) || DividesByVariable(kernel_.Ir()));
  Values values;
  for (const ValueHistory& value : history.values) {
    const bool is_fixed = guesses ? !LooksLikeAddress(value.bits) : is_stable(value);
    values.push_back(is_fixed ? std::optional(value.bits) : std::nullopt);
  }
  ++specialised_;
  return &Add(key, true, std::move(values));
}

}  // namespace pbricks::runtime

#include "runtime/captures/plan.hpp"

#include <algorithm>

#include "ir/analysis/certainty.hpp"
#include "ir/analysis/counters.hpp"
#include "ir/analysis/ranges.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/hoisting.hpp"
#include "ir/passes/recount.hpp"
#include "ir/passes/simplify.hpp"
#include "runtime/job/footprints.hpp"

namespace pbricks::runtime {
namespace {

/// An index that comes from data and has 32 bits spreads further than this.
constexpr std::int64_t kWidestSpread = INT32_MAX;
constexpr std::size_t kMostRecollections = 16;

constinit InternTable<CapturePlan, 256> plans;

CachedKernel& WithoutBody(const ir::Kernel& source) {
  const auto placed =
      std::ranges::find_if(source.captures, [](const ir::Capture& one) { return one.location.line != 0; });
  ir::Kernel kernel{
      .name = source.name,
      .location = source.location,
      .reach = ir::Reach::kNative,
      .obstacle = "the kernel reads through a captured pointer, which this launch cannot follow",
      .remedy = "pass the data as a GatherStream",
      .obstacle_location = placed != source.captures.end() ? placed->location : source.location};
  return CachedKernel::Of(ir::Store(kernel));
}

std::string ObstacleOf(const ir::Kernel& kernel, const ir::Capture& capture) {
  return Prefix(capture.location.line != 0 ? capture.location : kernel.location) +
         (capture.kind == ir::CaptureKind::kUnknown
              ? "the kernel follows a pointer that cannot be traced to a container"
              : "the kernel indexes a pointer whose extent a device cannot know");
}

bool IsRaw(const ir::Capture& capture) {
  return capture.kind == ir::CaptureKind::kPointer && capture.size == 0;
}

/// True for an array of pointers, spans or vectors that the kernel follows.
bool HoldsOnlyPointers(const ir::Kernel& kernel, const ir::Capture& holder) {
  using enum ir::CaptureKind;
  return std::ranges::any_of(kernel.captures, [&](const ir::Capture& held) {
    const std::size_t words = held.kind == kVector ? 3 : held.kind == kSpan ? 2 : 1;
    return held.holder == &holder - kernel.captures.data() &&
           std::cmp_equal(held.stride, words * sizeof(void*));
  });
}

/// True if the kernel writes only floating numbers, and reads none from the parameter.
bool KeepsRealsApart(const ir::Kernel& kernel, int parameter) {
  return !ir::Contains(kernel.body, [&](const ir::Instruction& access) {
    if (!ir::IsAccess(access) || kernel.objects[access.a].kind != ir::ObjectKind::kStream) return false;
    const bool is_real = ir::IsFloat(ir::AccessType(kernel, access));
    return access.op != ir::Op::kLoad ? !is_real : is_real && kernel.objects[access.a].parameter == parameter;
  });
}

/// The host values that the source reads in every element. A load alone does not show that, since LLVM may
/// have taken it out of a branch. So each of these decides a branch or a store's address, by plain
/// arithmetic.
std::set<ir::HostValue> FindValuesReadByAll(const ir::Kernel& kernel, const ir::Definitions& definitions) {
  using enum ir::Op;
  std::vector<ir::Reg> pending;
  for (const ir::Instruction* use : ir::FindCertainInstructions(kernel)) {
    if (use->op == kIf || (ir::IsAccess(*use) && use->op != kLoad)) pending.push_back(use->operands[0]);
  }
  std::vector<bool> visited(kernel.registers.size());
  std::set<ir::HostValue> values;
  while (!pending.empty()) {
    const ir::Reg reg = pending.back();
    pending.pop_back();
    if (reg == ir::kNoReg || visited[reg]) continue;
    visited[reg] = true;
    const ir::Definition value = definitions[reg];
    if (ir::Info(value.op).signature == "b:II" ||
        std::ranges::count(std::array{kAdd, kSub, kMul, kShl, kSExt, kZExt}, value.op) > 0) {
      pending.insert(pending.end(), value.operands.begin(), value.operands.end());
    } else if (const auto offset = definitions.Constant(value.operands[0]); offset && value.op == kLoad) {
      values.insert({static_cast<int>(value.a), *offset, kernel.TypeOf(reg)});
    }
  }
  return values;
}

}  // namespace

CapturePlan::Derivation::Derivation(const ir::Kernel& source, const Arrangement& arrangement)
    : arrangement(arrangement), kernel(CachedKernel::Of(ir::Store(Arrange(source, arrangement)))) {}

CapturePlan& CapturePlan::Of(CachedKernel& kernel) {
  return plans.Get(
      kernel.GetDigest()[0], [&](const CapturePlan& known) { return &known.kernel_ == &kernel; }, kernel);
}

CapturePlan::CapturePlan(CachedKernel& kernel) : kernel_(kernel), host_only_(WithoutBody(kernel.Ir())) {
  const ir::Kernel& source = kernel.Ir();
  for (const ir::Capture& capture : source.captures) {
    if (capture.parameter < 0) continue;
    const auto object = std::ranges::find_if(source.objects, [&](const ir::Object& one) {
      return one.kind == ir::ObjectKind::kStream && one.parameter == capture.parameter;
    });
    const ir::ParameterUsage& usage = kernel.GetUsage().parameters[capture.parameter];
    Shared shared{&capture,
                  object != source.objects.end() ? static_cast<int>(object - source.objects.begin()) : -1,
                  usage.stores || usage.atomics, ObstacleOf(source, capture)};
    if (capture.object >= 0) {
      shared.is_fixed_table =
          !shared.writes && HoldsOnlyPointers(source, capture) && KeepsRealsApart(source, capture.parameter);
      shared_.push_back(std::move(shared));
    } else if (shared.object >= 0 &&
               (!memory_ || IsRaw(capture) || capture.kind == ir::CaptureKind::kUnknown)) {
      memory_ = std::move(shared);
    }
  }
  late_values_ = FindLateValues(false);
  all_values_ = FindLateValues(true);
  const ir::Definitions definitions(source);
  const bool varies = ir::Contains(source.body, [&](const ir::Instruction& access) {
    const auto shared =
        ir::IsAccess(access) ? std::ranges::find(shared_, access.a, &Shared::object) : shared_.end();
    return shared != shared_.end() && IsRaw(*shared->capture) && !definitions.Constant(access.operands[0]) &&
           !kernel.GetUsage().parameters[shared->capture->parameter].own_element;
  });
  has_running_indices_ = varies && ir::Contains(source.body, [&](const ir::Instruction& loop) {
                           return loop.op == ir::Op::kLoop && ir::EndsWithContinue(loop) &&
                                  ir::FindInductions(loop, definitions).size() > 1;
                         });
  if (!varies)
    constant_spreads_ = std::make_shared<const std::vector<Spread>>(Analyze({}, ir::DomainBounds({})));
}

std::vector<CapturePlan::LateValues> CapturePlan::FindLateValues(bool is_rehearsal) const {
  std::vector<LateValues> found;
  const ir::Kernel& source = kernel_.Ir();
  const std::set<ir::Reg> late = FindLateLoads(source, is_rehearsal);
  const ir::Definitions definitions(source);
  const std::set<ir::HostValue> read_by_all =
      is_rehearsal ? std::set<ir::HostValue>() : FindValuesReadByAll(source, definitions);
  ir::Walk(source.body, [&](const ir::Instruction& load) {
    if (load.op != ir::Op::kLoad || !late.contains(load.Result())) return;
    const auto object = static_cast<int>(load.a);
    auto values = std::ranges::find(found, object, &LateValues::object);
    if (values == found.end()) values = found.insert(values, {object, {}, false});
    const ir::Type type = source.TypeOf(load.Result());
    const std::optional<std::int64_t> offset = definitions.Constant(load.operands[0]);
    values->bytes = Hull(values->bytes, offset ? ByteRange{*offset, *offset + ir::ByteWidth(type)}
                                               : kernel_.GetHostMap().LoadedBytes(object));
    const ir::HostValue value{object, offset.value_or(0), type};
    values->steers |= std::ranges::count(kernel_.GetUsage().steering_values, value) > 0;
    values->are_read_by_all &= offset && read_by_all.contains(value);
  });
  return found;
}

std::vector<Spread> CapturePlan::Analyze(const ir::Facts& facts, const ir::Box& box) const {
  std::vector<Spread> spreads = SpreadsIn(kernel_.Ir(), facts, box);
  if (!has_running_indices_ || std::ranges::all_of(spreads, &Spread::is_bounded)) return spreads;
  // The values stay unknown to the simplifier, or it might drop a load that generic code still makes.
  ir::Kernel counted = kernel_.Ir();
  ir::HoistInvariants(counted);
  ir::Simplify(counted);
  return ir::RecountLoops(counted, facts, box) ? SpreadsIn(counted, facts, box) : spreads;
}

std::vector<Spread> CapturePlan::SpreadsIn(const ir::Kernel& source, const ir::Facts& facts,
                                           const ir::Box& box) const {
  std::vector<Spread> spreads(shared_.size());
  const std::int64_t widest = facts.shapes.empty()
                                  ? kWidestSpread
                                  : std::max(kWidestSpread, std::min(box.Size(), std::int64_t{1} << 40) * 64);
  for (const auto& [access, offsets] : ir::FindRanges(source, facts, box).offsets) {
    const auto shared = std::ranges::find(shared_, access->a, &Shared::object);
    if (shared == shared_.end() || offsets.Empty()) continue;
    Spread& spread = spreads[shared - shared_.begin()];
    constexpr std::int64_t kFar = std::int64_t{1} << 47;
    if (!offsets.Within({-kFar, kFar}) || offsets.high - offsets.low >= widest) {
      spread.is_bounded = false;
      continue;
    }
    const ByteRange bytes{offsets.low, offsets.high + ir::ByteWidth(ir::AccessType(source, *access))};
    spread.used = Hull(spread.used, bytes);
    if (access->op != ir::Op::kLoad) spread.written.push_back(bytes);
  }
  return spreads;
}

std::shared_ptr<const std::vector<Spread>> CapturePlan::FindSpreads(const Job& job, const ir::Box& box) {
  if (constant_spreads_) return constant_spreads_;
  ir::Facts facts = FactsOf(job);
  // To the kernel, the size of mapped data is the length of a row.
  std::erase_if(facts.shapes, [&](const auto& shape) {
    return shape.first != ir::kDomain && job.operands[shape.first].mapped;
  });
  std::unique_lock lock(mutex_);
  for (const Recollection& known : recent_) {
    if (known.box == box && known.facts == facts) return known.spreads;
  }
  lock.unlock();
  auto spreads = std::make_shared<const std::vector<Spread>>(Analyze(facts, box));
  lock.lock();
  if (recent_.size() == kMostRecollections) recent_.pop_back();
  recent_.push_front({std::move(facts), box, spreads});
  return spreads;
}

CachedKernel& CapturePlan::Arranged(const Arrangement& arrangement) {
  const auto matches = [&](const Derivation& known) { return known.arrangement == arrangement; };
  return derivations_.Get(0, matches, kernel_.Ir(), arrangement).kernel;
}

}  // namespace pbricks::runtime

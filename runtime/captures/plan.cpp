#include "runtime/captures/plan.hpp"

#include <algorithm>

#include "ir/analysis/ranges.hpp"
#include "ir/definitions.hpp"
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
      shared_.push_back(std::move(shared));
    } else if (shared.object >= 0 &&
               (!memory_ || IsRaw(capture) || capture.kind == ir::CaptureKind::kUnknown)) {
      memory_ = std::move(shared);
    }
  }
  FindLateValues();
  const ir::Definitions definitions(source);
  const bool varies = ir::Contains(source.body, [&](const ir::Instruction& access) {
    const auto shared =
        ir::IsAccess(access) ? std::ranges::find(shared_, access.a, &Shared::object) : shared_.end();
    return shared != shared_.end() && IsRaw(*shared->capture) && !definitions.Constant(access.operands[0]) &&
           !kernel.GetUsage().parameters[shared->capture->parameter].own_element;
  });
  if (!varies)
    constant_spreads_ = std::make_shared<const std::vector<Spread>>(Analyze({}, ir::DomainBounds({})));
}

void CapturePlan::FindLateValues() {
  const ir::Kernel& source = kernel_.Ir();
  const std::set<ir::Reg> late = FindLateLoads(source);
  const ir::Definitions definitions(source);
  ir::Walk(source.body, [&](const ir::Instruction& load) {
    if (load.op != ir::Op::kLoad || !late.contains(load.Result())) return;
    const auto object = static_cast<int>(load.a);
    auto values = std::ranges::find(late_values_, object, &LateValues::object);
    if (values == late_values_.end()) values = late_values_.insert(values, {object, {}, false});
    const ir::Type type = source.TypeOf(load.Result());
    const std::optional<std::int64_t> offset = definitions.Constant(load.operands[0]);
    values->bytes = Hull(values->bytes, offset ? ByteRange{*offset, *offset + ir::ByteWidth(type)}
                                               : kernel_.GetHostMap().LoadedBytes(object));
    values->steers |= std::ranges::count(kernel_.GetUsage().steering_values,
                                         ir::HostValue{object, offset.value_or(0), type}) > 0;
  });
}

std::vector<Spread> CapturePlan::Analyze(const ir::Facts& facts, const ir::Box& box) const {
  std::vector<Spread> spreads(shared_.size());
  const ir::Kernel& source = kernel_.Ir();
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

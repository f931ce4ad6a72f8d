#include "runtime/cluster/step.hpp"

#include "ir/names.hpp"
#include "pbricks/errors.hpp"
#include "runtime/graph/run_stage.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/overlaps.hpp"
#include "runtime/support/bytes.hpp"

namespace pbricks::runtime {
namespace {

/// A rank may take this much of a stream from the others, or two pieces if that is more.
constexpr std::int64_t kSmallBytes = 256 << 20;

ByteRange WholeElements(ByteRange range, std::int64_t size) {
  return range.Empty() ? ByteRange{}
                       : ByteRange{range.begin / size * size, (range.end + size - 1) / size * size};
}

}  // namespace

const Selection& SelectionOfRank(const std::string& provider, int node_rank) {
  const Selection& asked = Selection::Named(provider);
  if (asked.GetTier() != Tier::kJit || asked.IsJoined() || asked.Name().find(':') != std::string::npos)
    return asked;
  if (asked.Places().empty() || asked.Places().front().device == nullptr) return asked;
  const std::vector<Place>& places = Selection::Named(asked.Places().front().name).Places();
  const auto merit = [](const Place& place) {
    return std::pair(place.device->Description().is_gpu, !place.device->Description().is_integrated);
  };
  const auto best = merit(std::ranges::max(places, {}, merit));
  std::vector<const Accelerator*> devices;
  for (const Place& place : places) {
    if (merit(place) == best) devices.push_back(place.device);
  }
  return places.size() == 1 ? asked : Selection::Named(devices[node_rank % devices.size()]->Name());
}

Step::Step(Stage& stage, std::vector<Traffic> traffic, detail::Transport& transport)
    : stage_(stage),
      traffic_(std::move(traffic)),
      transport_(transport),
      selection_(SelectionOfRank(stage.selection->Name(), transport.NodeRank())),
      has_ir_(stage.job.IsLowered()),
      axis_(stage.job.domain.rank - 1),
      group_rows_(stage.job.group_item < 0 ? 1
                                           : stage.job.operands[stage.job.group_item].extents.lengths[axis_]),
      box_(stage.box) {
  const Job& job = stage.job;
  const detail::Rows rows =
      detail::RowsOfRank(box_.Length(axis_) / group_rows_, transport.Rank(), transport.Size());
  box_.end[axis_] = box_.begin[axis_] + rows.end * group_rows_;
  box_.begin[axis_] += rows.begin * group_rows_;
  const Reaches reaches = FindReaches(box_);
  for (Traffic& one : traffic_) {
    one.reach = reaches[one.parameter];
    if (has_ir_) one.merger = Merger::Of(job, one.parameter);
    CheckSize(one);
  }
  interior_ = FindInterior();
}

bool Step::KeepsToOwnSlot(int parameter) const {
  if (has_ir_) return GetJob().kernel->GetUsage().parameters[parameter].own_element;
  return GetJob().operands[parameter].kind == ir::ParameterKind::kOutput;
}

std::string Step::DescribeMethod() const {
  std::string text = has_ir_ ? "" : ", without IR";
  for (const Traffic& one : traffic_) {
    if (!one.merger) continue;
    text += ", sharing atomic " + std::string(ir::Name(one.merger->combiner)) + " in " +
            GetJob().Describe(one.parameter);
  }
  return text;
}

Reaches Step::FindReaches(const ir::Box& box) const {
  const Job& job = GetJob();
  if (box.Size() == 0) return Reaches(job.operands.size());
  Reaches reaches = has_ir_ ? ReachFinder(job)(box) : WholeReaches(job, box, false);
  for (const Traffic& one : traffic_) {
    const Operand& operand = job.operands[one.parameter];
    const std::int64_t size = operand.info->element_size;
    Reach& reach = reaches[one.parameter];
    if (operand.kind == ir::ParameterKind::kOutput && (!has_ir_ || selection_.GetTier() != Tier::kJit)) {
      const ByteRange slots{job.FlatIndex(box.begin) * size, (job.FlatIndex(box.begin) + box.Size()) * size};
      reach = {slots, slots, slots};
    } else if (!operand.IsWritable() && selection_.GetTier() != Tier::kJit && operand.bytes <= kSmallBytes) {
      // The host compiler's code may still make loads that the IR has dropped.
      reach = {one.piece->All(), one.piece->All(), {}};
    }
    reach = {WholeElements(reach.held, size), WholeElements(reach.needed, size),
             WholeElements(reach.written, size)};
  }
  return reaches;
}

void Step::Refuse(const Traffic& traffic, const std::string& reason) const {
  const std::string lack =
      ". The kernel has no IR to show where it reaches; it must be built with the plugin, "
      "and must not fall back";
  throw ArgumentError(Prefix(GetJob().GetLocation()) + GetJob().Describe(traffic.parameter) +
                      " cannot be distributed: " + reason + (has_ir_ ? "" : lack));
}

void Step::CheckSize(const Traffic& traffic) const {
  const ByteRange held = traffic.reach.held;
  const std::int64_t remote = Length(held) - Length(Intersection(held, traffic.piece->Own()));
  if (traffic.is_replicated || remote <= kSmallBytes || remote / 2 <= Length(traffic.piece->OwnedBy(0)))
    return;
  Refuse(traffic, "one rank's elements may reach " + std::to_string(remote) +
                      " bytes of the other ranks' pieces, which is too much to replicate; keep its indices "
                      "near the element's own row");
}

ir::Box Step::FindInterior() const {
  std::int64_t below = 0;
  std::int64_t above = 0;
  for (const Traffic& one : traffic_) {
    if (!one.IsRemote(one.reach.needed)) continue;
    const std::int64_t slices = GetJob().domain.lengths[axis_] / group_rows_;
    const std::int64_t slice_bytes = std::max<std::int64_t>(one.piece->All().end / slices, 1);
    const auto slices_of = [&](std::int64_t bytes) {
      return std::min((bytes + slice_bytes - 1) / slice_bytes, slices);
    };
    below = std::max(below, slices_of(one.piece->Own().begin - one.reach.needed.begin) * group_rows_);
    above = std::max(above, slices_of(one.reach.needed.end - one.piece->Own().end) * group_rows_);
  }
  ir::Box interior = box_;
  // Increments through a map are added in the order of their elements.
  if (below + above < box_.Length(axis_) && !GetJob().script) {
    interior.begin[axis_] += below;
    interior.end[axis_] -= above;
    // The guess holds for a halo, and the footprint tells whether this is one.
    const Reaches reaches = FindReaches(interior);
    const auto waits = [&](const Traffic& one) { return one.IsRemote(reaches[one.parameter].needed); };
    if (std::ranges::none_of(traffic_, waits)) return interior;
  }
  interior.begin[axis_] = interior.end[axis_] = box_.end[axis_];
  return interior;
}

void Step::Prepare(Counters& counters) {
  Job& job = stage_.job;
  for (const Traffic& one : traffic_) {
    (one.is_replicated ? one.borrowed : one.Memory()).Attach(job.operands[one.parameter]);
  }
  FindOverlaps(job);
  stage_.box = box_;
  stage_.selection = &selection_;
  stage_.is_auto = false;
  RouteStage(stage_, counters);
}

void Step::PutReaches(std::string& bytes) const {
  for (const Traffic& one : traffic_) Put(bytes, one.reach);
}

void Step::TakeReaches(std::string_view& bytes) {
  for (Traffic& one : traffic_) one.reaches.push_back(Take<Reach>(bytes));
}

void Step::Check() const {
  for (const Traffic& one : traffic_) {
    if (one.merger || !one.HasReturns()) continue;
    std::vector<Reaches> parts;
    for (const Reach& reach : one.reaches) parts.push_back({reach});
    if (!Collide(parts, 0)) continue;
    Refuse(one,
           "one rank may write elements that another uses. Ranks can share only one kind of atomic, such as "
           "AtomicAdd, whose result is unused; otherwise gather into an OutputStream");
  }
}

Outcome Step::RunBox(const ir::Box& box, Agreement& agreement, Counters& counters) {
  Outcome outcome;
  if (box.Size() > 0) agreement.Try([&] { outcome = RunStage(stage_, box, counters); });
  return outcome;
}

Outcome Step::Run(Agreement& agreement, Counters& counters) {
  const Job& job = GetJob();
  const Route& route = stage_.route;
  Accelerator* device = route.stops.size() == 1 ? route.stops.front().place->device : nullptr;
  for (const Traffic& one : traffic_) {
    if (device != nullptr && job.settings.memory_limit == 0 && !one.reach.held.Empty())
      agreement.Try([&] { one.Memory().Reserve(*device, counters); });
    one.StartFetch(agreement, counters);
  }
  transport_.Poll();
  const Outcome middle = RunBox(interior_, agreement, counters);
  transport_.Wait();
  for (const Traffic& one : traffic_) one.EndFetch();
  ir::Box before = box_;
  ir::Box after = box_;
  before.end[axis_] = interior_.begin[axis_];
  after.begin[axis_] = interior_.end[axis_];
  Outcome own = RunBox(before, agreement, counters);
  own.Merge(job, middle);
  if (!own.HasFault()) own.Merge(job, RunBox(after, agreement, counters));
  counters.provider = route.Name();

  const std::vector<std::string> outcomes = agreement.Meet("ends a kernel", own.Encode());
  Outcome all;
  for (int rank = 0; rank < transport_.Size(); ++rank) {
    all.Merge(job, rank == transport_.Rank() ? own : Outcome::Decode(outcomes[rank]));
  }
  return all;
}

}  // namespace pbricks::runtime

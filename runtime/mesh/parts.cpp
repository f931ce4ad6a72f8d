// A range of bytes cannot describe what some rows of a map touch, since one far neighbour stretches it over
// the whole stream. So the sources are cut into parts, and each part becomes a small mesh of its own, with
// its targets' values packed by the host. Its targets are those that it owns, and then one for each of its
// shared slots, which starts as zero and so ends as that slot. The host puts the owned values back, and adds
// the shared slots after the last part. Any numbering fits, since a part has at most one target for each
// entry. A good one has far fewer.
#include "runtime/mesh/parts.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>

#include "runtime/job/footprints.hpp"
#include "runtime/job/progress.hpp"
#include "runtime/mesh/host_adder.hpp"
#include "runtime/mesh/on_device.hpp"
#include "runtime/mesh/on_host.hpp"
#include "runtime/mesh/tiling.hpp"
#include "runtime/schedule/scheduler.hpp"

namespace pbricks::runtime {
namespace {

/// With several places, each has about this many parts, so that the faster ones take more.
constexpr std::int64_t kPartsOfPlace = 8;

using Cuts = std::vector<std::int64_t>;

struct Parts {
  Parts(const MeshMap& map, const Cuts& cuts);

  struct Part {
    std::shared_ptr<const MeshMap> map;
    /// By target of `map`: as Tiling::places.
    std::vector<int> places;
  };

  std::vector<Part> all;
  IntArray shared;
};

Parts::Parts(const MeshMap& map, const Cuts& cuts) {
  const Tiling tiling(map, cuts);
  shared = tiling.shared;
  std::vector<int> local_of(map.targets, -1);
  for (std::size_t index = 0; index + 1 < cuts.size(); ++index) {
    const std::int64_t first = map.Begin(cuts[index]);
    const std::int64_t entries = map.Begin(cuts[index + 1]) - first;
    auto local = std::make_shared<MeshMap>();
    local->first_source = cuts[index];
    local->sources = cuts[index + 1] - cuts[index];
    local->arity = map.arity;
    local->whole_entries = map.whole_entries;
    local->names = IntArray(map.names.Values().subspan(first, entries));
    local->indices = IntArray(entries);
    if (map.arity == ir::kRagged) local->starts = IntArray(local->sources + 1);
    for (std::int64_t row = 0; row < local->starts.Size(); ++row)
      local->starts[row] = static_cast<int>(map.Begin(cuts[index] + row) - first);
    std::vector<int> places;
    for (std::int64_t entry = 0; entry < entries; ++entry) {
      const int place = tiling.places[first + entry];
      if (place < 0 || local_of[place] < 0) places.push_back(place);
      const int latest = static_cast<int>(places.size()) - 1;
      if (place >= 0 && local_of[place] < 0) local_of[place] = latest;
      local->indices[entry] = place >= 0 ? local_of[place] : latest;
    }
    local->targets = std::ssize(places);
    all.push_back({std::move(local), std::move(places)});
  }
}

/// The most that the sources from the first up to `source` can need on a device, less what all parts need.
std::int64_t BytesBefore(const Job& job, const Mesh& mesh, std::int64_t source) {
  std::int64_t bytes = 0;
  for (const Operand& operand : job.operands) {
    if (operand.kind == ir::ParameterKind::kInput || operand.kind == ir::ParameterKind::kOutput)
      bytes += source * operand.info->element_size;
  }
  for (const Mapping& mapping : mesh.mappings) {
    // A read needs a value and an index for each entry. An increment needs a slot and the inverse too.
    const std::int64_t size = job.operands[mapping.parameter].info->element_size;
    bytes +=
        mapping.map->Begin(source) * ((mapping.use == ir::RowUse::kRead ? 1 : 2) * size + 8) + source * 4;
  }
  return bytes;
}

Cuts CutSources(const Job& job, const Mesh& mesh, const ir::Box& box, const Route& route) {
  std::int64_t room = INT64_MAX / 2;
  for (const Stop& stop : route.stops) {
    const Accelerator* device = stop.place->device;
    if (device == nullptr) continue;
    const std::size_t largest = std::min<std::size_t>(device->Description().largest_allocation, INT64_MAX);
    room = std::min({room, BudgetOn(job, *device) / 4 * 3, static_cast<std::int64_t>(largest)});
  }
  std::int64_t longest = Progress::TaskLimit(job, box);
  if (route.stops.size() > 1)
    longest = std::min(longest, box.Size() / (kPartsOfPlace * std::ssize(route.stops)));
  const std::int64_t unit = UnitOf(job);
  Cuts cuts{box.begin[0]};
  for (std::int64_t begin = box.begin[0]; begin < box.end[0]; begin = cuts.back()) {
    const std::int64_t most = BytesBefore(job, mesh, begin) + room;
    std::int64_t units = 1;
    for (std::int64_t above = std::min(longest, box.end[0] - begin) / unit + 1; above - units > 1;) {
      const std::int64_t middle = (units + above) / 2;
      (BytesBefore(job, mesh, begin + middle * unit) <= most ? units : above) = middle;
    }
    // Parts that begin at a multiple of this are aligned alike, and so share their compiled code.
    constexpr std::int64_t kAligned = 16;
    if (units > kAligned && begin + units * unit < box.end[0]) units -= units % kAligned;
    cuts.push_back(begin + units * unit);
  }
  return cuts;
}

ir::Box BoxOf(const Cuts& cuts, std::size_t part) { return {{cuts[part], 0, 0}, {cuts[part + 1], 1, 1}}; }

/// False if parts that ran at the same time might write the same bytes of some other argument.
bool MayRunTogether(const Job& job, const Cuts& cuts) {
  const ReachFinder find(job);
  std::vector<Reaches> reaches;
  for (std::size_t part = 0; part + 1 < cuts.size(); ++part) reaches.push_back(find(BoxOf(cuts, part)));
  for (std::size_t index = 0; index < job.operands.size(); ++index) {
    const Operand& operand = job.operands[index];
    if (!operand.mapped && (operand.foreign != nullptr || Collide(reaches, index))) return false;
  }
  return true;
}

class PartsRun {
 public:
  PartsRun(const Job& job, const Mesh& mesh, Cuts cuts, Counters& counters)
      : job_(job), mesh_(mesh), cuts_(std::move(cuts)) {
    for (const Mapping& mapping : mesh.mappings) {
      const Operand& operand = job.operands[mapping.parameter];
      Data& data = data_.emplace_back();
      data.size = operand.info->element_size;
      data.parts = mapping.map->Remember<Parts>(cuts_, [&] { return Parts(*mapping.map, cuts_); });
      data.values = operand.storage ? operand.storage->Fetch(operand.storage->All(), counters) : operand.host;
      if (!mapping.adder) continue;
      data.adder.emplace(job, mapping, Tier::kJit, counters);
      data.shared = HostBlock(data.parts->shared.Size() * data.size, operand.info->alignment);
      if (operand.storage) operand.storage->MarkWritten(nullptr, operand.storage->All());
    }
  }

  std::int64_t Count() const { return std::ssize(cuts_) - 1; }

  Outcome Run(std::int64_t part, const Place& where, Counters& counters) const {
    Job job = job_;
    job.settings.progress = {};
    auto mesh = std::make_shared<Mesh>(mesh_);
    job.script = mesh;
    for (std::size_t place = 0; place < data_.size(); ++place) {
      Mapping& mapping = mesh->mappings[place];
      mapping.map = data_[place].parts->all[part].map;
      if (data_[place].values != nullptr)
        Pack(data_[place], part, mapping, job.operands[mapping.parameter], counters);
    }
    mesh->SetShapes(job);
    // With a limit, the part's share of another stream takes the place of the last part's.
    if (where.device != nullptr) job.settings.memory_limit = BudgetOn(job, *where.device);
    const ir::Box box = BoxOf(cuts_, part);
    Route route = RouteTo(job, box, where, counters);
    Outcome outcome = route.tier == Tier::kJit && route.stops.front().place->device != nullptr
                          ? RunOnDevice(job, *mesh, route, counters, Join::kOnHost)
                          : RunOnHost(job, *mesh, box, route, counters);
    for (std::size_t place = 0; place < data_.size(); ++place) {
      const Mapping& mapping = mesh->mappings[place];
      if (mapping.adder) Unpack(data_[place], part, job.operands[mapping.parameter], counters);
      mapping.map->LeaveDevices();
    }
    return outcome;
  }

  void AddSharedSlots() const {
    for (const Data& data : data_) {
      if (data.adder) data.adder->AddSorted(data.values, data.shared.Data(), data.parts->shared.Values());
    }
  }

 private:
  struct Data {
    std::int64_t size = 0;
    std::shared_ptr<const Parts> parts;
    std::byte* values = nullptr;
    std::optional<HostAdder> adder;
    HostBlock shared;
  };

  static void Pack(const Data& data, std::int64_t part, const Mapping& mapping, Operand& operand,
                   Counters& counters) {
    const std::vector<int>& places = data.parts->all[part].places;
    auto packed = std::make_shared<Storage>(std::ssize(places) * data.size, operand.info->alignment);
    packed->MarkWritten(nullptr, packed->All());
    for (std::byte* to = packed->Fetch({}, counters); const int place : places) {
      const void* value = data.values + (place >= 0 ? place : data.parts->shared[~place]) * data.size;
      std::memcpy(to, place < 0 && mapping.adder ? mapping.zero.data() : value, data.size);
      to += data.size;
    }
    GiveMemory(operand, std::move(packed));
  }

  static void Unpack(const Data& data, std::int64_t part, const Operand& packed, Counters& counters) {
    if (!packed.storage) return;
    const std::byte* from = packed.storage->Fetch(packed.storage->All(), counters);
    for (const int place : data.parts->all[part].places) {
      std::memcpy(place >= 0 ? data.values + place * data.size : data.shared.Data() + ~place * data.size,
                  from, data.size);
      from += data.size;
    }
  }

  const Job& job_;
  const Mesh& mesh_;
  const Cuts cuts_;
  std::deque<Data> data_;  ///< By mapping.
};

}  // namespace

Outcome RunInParts(Job& job, const Mesh& mesh, const ir::Box& box, Route& route, Counters& counters) {
  CopyOverlaps(job, true, counters);
  const Cuts cuts = CutSources(job, mesh, box, route);
  if (route.stops.size() > 1 && !MayRunTogether(job, cuts)) route.stops.resize(1);
  const PartsRun run(job, mesh, cuts, counters);
  Progress progress(job, box);
  std::vector<Outcome> outcomes(run.Count());
  std::vector<Counters> counted(route.stops.size());
  std::atomic<std::int64_t> next = 0;
  RunTogether(static_cast<int>(route.stops.size()), [&](int stop) {
    try {
      // Parts start in order, so all those below one that faults still run.
      for (std::int64_t part = 0; !progress.IsStopped() && (part = next++) < run.Count();) {
        Counters own;
        outcomes[part] = run.Run(part, *route.stops[stop].place, own);
        AddCounters(counted[stop], own);
        if (outcomes[part].HasFault()) next = run.Count();
        progress.Advance(cuts[part + 1] - cuts[part]);
      }
    } catch (...) {
      progress.Stop();
      throw;
    }
  });
  counters.provider.clear();
  for (const Counters& one : counted) AddCounters(counters, one);
  Outcome outcome;
  for (const Outcome& later : outcomes) outcome.Merge(job, later);
  if (outcome.HasFault()) return outcome;
  progress.ThrowIfCancelled();
  run.AddSharedSlots();
  ReturnForeignResults(job, counters);
  return outcome;
}

}  // namespace pbricks::runtime

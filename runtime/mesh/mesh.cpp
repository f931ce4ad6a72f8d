#include "runtime/mesh/mesh.hpp"

#include <algorithm>

#include "runtime/job/derived.hpp"
#include "runtime/job/overlaps.hpp"
#include "runtime/mesh/kernels.hpp"
#include "runtime/mesh/on_device.hpp"
#include "runtime/mesh/on_host.hpp"
#include "runtime/mesh/parts.hpp"

namespace pbricks::runtime {
namespace {

ir::Rows RowsOf(const Job& job, const std::vector<Mapping>& mappings) {
  ir::Rows rows;
  std::vector<const MeshMap*> maps;
  for (const Mapping& mapping : mappings) {
    const auto number = static_cast<int>(std::ranges::find(maps, mapping.map.get()) - maps.begin());
    if (number == std::ssize(maps)) {
      maps.push_back(mapping.map.get());
      rows.arities.push_back(mapping.map->arity);
    }
    rows.parameters.push_back({mapping.parameter, number, job.operands[mapping.parameter].info->alignment,
                               mapping.use, mapping.zero});
  }
  return rows;
}

/// It stands for `whole` integers and the spare one, and its memory will begin at `first`.
Operand IntegersOf(std::int64_t whole, std::int64_t first) {
  static const Operand kIntegers =
      MakeOperand("a map", ir::ParameterKind::kGather, sizeof(int), alignof(int), {});
  return {
      .kind = kIntegers.kind, .info = kIntegers.info, .extents = {{whole + 1, 1, 1}}, .origin = first * 4};
}

void TakeMemory(Operand& operand) {
  operand = {.kind = operand.kind,
             .info = operand.info,
             .extents = operand.extents,
             .origin = operand.origin,
             .mapped = operand.mapped};
}

}  // namespace

Operand OperandOf(const IntArray& array) {
  Operand operand = IntegersOf(array.Size(), 0);
  GiveMemory(operand, array.GetStorage());
  return operand;
}

void GiveMemory(Operand& operand, std::shared_ptr<Storage> storage) {
  TakeMemory(operand);
  operand.bytes = storage ? storage->All().end : 0;
  if (operand.bytes > 0) operand.storage = std::move(storage);
}

void Mesh::Attach(Job& job, std::vector<Mapping> mappings) {
  auto mesh = std::make_shared<Mesh>();
  mesh->rows = RowsOf(job, mappings);
  mesh->original = job.kernel;
  mesh->first_hidden = static_cast<int>(job.operands.size());
  if (job.IsLowered()) job.kernel = &StagedKernel(job, mesh->rows, mappings);
  for (const Mapping& mapping : mappings) job.operands[mapping.parameter].mapped = true;
  mesh->mappings = std::move(mappings);
  mesh->SetShapes(job);
  job.script = std::move(mesh);
}

void Mesh::SetShapes(Job& job) const {
  job.operands.resize(SlotsOf(mappings.size()));
  for (std::size_t place = 0; place < mappings.size(); ++place) {
    const MeshMap& map = *mappings[place].map;
    Operand* arrays = &job.operands[first_hidden + ir::Rows::ArrayOf(rows.parameters[place].map, {})];
    arrays[ir::Rows::kIndices] = arrays[ir::Rows::kNames] = IntegersOf(map.whole_entries, EntriesBefore(map));
    arrays[ir::Rows::kStarts] = IntegersOf(job.domain.Size() + 1, map.first_source);
    Operand& data = job.operands[mappings[place].parameter];
    // Part of a map may have more targets than the whole, since it has one for each shared entry.
    if (map.targets > data.extents.Size()) data.extents = {{data.extents.Size() + map.whole_entries, 1, 1}};
    const detail::ParameterInfo* info = data.info;
    job.operands[SlotsOf(place)] = {.kind = ir::ParameterKind::kScatter,
                                    .info = info,
                                    .extents = {{map.whole_entries, 1, 1}},
                                    .origin = EntriesBefore(map) * info->element_size,
                                    .mapped = true};
  }
}

void Mesh::SetArrays(Job& job) const {
  for (std::size_t place = 0; place < mappings.size(); ++place) {
    const MeshMap& map = *mappings[place].map;
    Operand* arrays = &job.operands[first_hidden + ir::Rows::ArrayOf(rows.parameters[place].map, {})];
    GiveMemory(arrays[ir::Rows::kIndices], map.indices.GetStorage());
    GiveMemory(arrays[ir::Rows::kNames], map.names.GetStorage());
    GiveMemory(arrays[ir::Rows::kStarts], map.starts.GetStorage());
  }
}

Job Mesh::Staged(const Job& job) const {
  Job staged = job;
  staged.script = nullptr;
  staged.native.reset();
  SetArrays(staged);
  for (const Mapping& mapping : mappings) {
    if (mapping.adder) TakeMemory(staged.operands[mapping.parameter]);
  }
  for (Operand& operand : staged.operands) operand.overlaps = false;
  FindOverlaps(staged);
  return staged;
}

bool Mesh::IsWhole(const ir::Box& box) const {
  return std::ranges::all_of(mappings,
                             [&](const Mapping& mapping) { return mapping.map->sources == box.Size(); });
}

Outcome Mesh::Run(Job& job, const ir::Box& box, Route& route, Counters& counters, Join join) const {
  if (route.tier != Tier::kJit || (route.stops.size() == 1 && route.stops[0].place->device == nullptr))
    return RunOnHost(job, *this, box, route, counters);
  if (!IsWhole(box) || !FitsFirstDevice(job, *this, route))
    return RunInParts(job, *this, box, route, counters);
  route.stops.resize(1);
  return RunOnDevice(job, *this, route, counters, join);
}

std::unique_ptr<Work> Mesh::MakeWork(Job job, Route route) const {
  return MakeMeshWork(std::move(job), std::move(route));
}

}  // namespace pbricks::runtime

#include "runtime/graph/captures.hpp"

#include <algorithm>

#include "runtime/mesh/kernels.hpp"

namespace pbricks::runtime {

void BindJobCaptures(Job& job, const Circumstances& launch, Counters& counters) {
  const Mesh* mesh = job.deferred.kernel != nullptr ? Mesh::Of(job) : nullptr;
  if (mesh == nullptr || job.IsLowered() || !std::ranges::all_of(mesh->mappings, CanCompile))
    return BindCaptures(job, launch, counters);
  // A mesh derives its kernels from the one with the captures, and its operands follow theirs.
  std::vector<Mapping> mappings = mesh->mappings;
  job.operands.resize(mesh->first_hidden);
  job.script = nullptr;
  BindCaptures(job, launch, counters);
  Mesh::Attach(job, std::move(mappings));
}

void BindAllCaptures(Stages& stages, Counters& counters) {
  const bool has_company = stages.size() > 1;
  const bool has_reductions = has_company && std::ranges::any_of(stages, [](const Stage& stage) {
                                return std::ranges::any_of(stage.job.operands, &Operand::IsReduction);
                              });
  for (Stage& stage : stages)
    BindJobCaptures(stage.job, {stage.box, stage.selection, stage.is_auto, has_company, has_reductions},
                    counters);
}

}  // namespace pbricks::runtime

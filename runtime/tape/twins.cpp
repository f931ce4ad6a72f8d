#include "runtime/tape/twins.hpp"

#include <algorithm>

#include "ir/derivatives/within_box.hpp"
#include "runtime/devices/seq_brick.hpp"
#include "runtime/graph/captures.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/derived.hpp"
#include "runtime/support/intern_table.hpp"

namespace pbricks::runtime::tape {
namespace {

struct Boxed {
  explicit Boxed(const CachedKernel& original) : original(&original) {
    ir::Kernel boxed = original.Ir();
    ir::derivatives::KeepWithinBox(boxed);
    kernel = &CachedKernel::Of(ir::Store(boxed));
  }

  const CachedKernel* original;
  CachedKernel* kernel = nullptr;
};

constinit InternTable<Boxed, 64> boxed_kernels;

bool HasUnboundCaptures(const Stage& stage) {
  return stage.job.deferred.kernel != nullptr && stage.selection->GetTier() != Tier::kJit &&
         stage.selection != &SeqBrickSelection() && stage.ranks.transport == nullptr;
}

bool IsPartial(const Stage& stage) { return stage.box.Size() > 0 && stage.box != stage.job.Whole(); }

void Widen(Stage& stage) {
  Job& job = stage.job;
  const auto matches = [&](const Boxed& known) { return known.original == job.kernel; };
  job.kernel = boxed_kernels.Get(job.kernel->GetDigest()[0], matches, *job.kernel).kernel;
  job.operands.push_back(MakeConstant(std::as_bytes(std::span(&stage.box, 1))));
  stage.box = job.Whole();
}

}  // namespace

std::optional<Stages> MakeTwins(const Stages& stages) {
  if (std::ranges::none_of(stages, HasUnboundCaptures) && std::ranges::none_of(stages, IsPartial))
    return std::nullopt;
  Stages twins = stages;
  for (Stage& twin : twins) {
    Counters ignored;
    if (HasUnboundCaptures(twin))
      BindJobCaptures(twin.job, {twin.box, &Selection::Cpu(), false, stages.size() > 1, stages.size() > 1},
                      ignored);
    if (IsPartial(twin) && twin.job.IsLowered()) Widen(twin);
  }
  return twins;
}

}  // namespace pbricks::runtime::tape

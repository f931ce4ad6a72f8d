#include "runtime/graph/fusion.hpp"

#include <algorithm>
#include <map>

#include "ir/definitions.hpp"
#include "ir/passes/fuse.hpp"
#include "runtime/graph/hazards.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/overlaps.hpp"
#include "runtime/support/log.hpp"
#include "runtime/support/process.hpp"

namespace pbricks::runtime {
namespace {

/// A fused stage stops growing at about this many parts. Each step copies all its operands, and by now
/// the arithmetic outweighs the memory traffic that another would save.
constexpr std::size_t kMostParts = 32;

/// True if some data makes the kernel fault. Only shapes fail the other checks.
bool FaultsOnData(const ir::Kernel& kernel) {
  return ir::Contains(kernel.body, [&](const ir::Instruction& instruction) {
    if (!ir::CanFault(instruction)) return false;
    const ir::SiteKind kind = kernel.sites[instruction.a].kind;
    return kind != ir::SiteKind::kRank && kind != ir::SiteKind::kIntOverflow;
  });
}

/// The error of two operators on one reduction has no site, so it would name the wrong kernel.
bool MayMixOperators(const ir::Kernel& kernel) {
  std::map<std::int64_t, std::int64_t> first;
  return ir::Contains(kernel.body, [&](const ir::Instruction& reduce) {
    return ir::Reduces(reduce) && first.try_emplace(reduce.a, reduce.b).first->second != reduce.b;
  });
}

/// True if a second run does what the first did.
bool IsRepeatable(const CachedKernel& kernel, std::span<const ir::Link> links) {
  const std::vector<ir::ParameterUsage>& parameters = kernel.GetUsage().parameters;
  for (int parameter = 0; parameter < std::ssize(parameters); ++parameter) {
    const ir::ParameterUsage& usage = parameters[parameter];
    const bool updates = usage.atomics || (usage.loads && usage.stores);
    if (updates && std::ranges::count(links, parameter, &ir::Link::output) == 0) return false;
  }
  return true;
}

/// What is known of two kernels and their links, whatever the launch.
struct Fusion {
  Fusion(const CachedKernel& producer, const CachedKernel& consumer, const std::vector<ir::Link>& links)
      : producer(&producer), consumer(&consumer), links(links) {
    if (MayMixOperators(producer.Ir()) || MayMixOperators(consumer.Ir())) return;
    const std::optional<ir::Fused> fused = ir::Fuse(producer.Ir(), consumer.Ir(), links);
    Log(LogLevel::kInfo, Prefix(consumer.Ir().location) + (fused ? "fuses" : "does not fuse") +
                             " with the stage at " + producer.Ir().location.file + ':' +
                             std::to_string(producer.Ir().location.line));
    if (!fused) return;
    kernel = &CachedKernel::Of(ir::Store(fused->kernel));
    blurs_faults = FaultsOnData(producer.Ir()) && (fused->recomputes || FaultsOnData(consumer.Ir()));
    producer_repeats = IsRepeatable(producer, links);
    consumer_repeats = IsRepeatable(consumer, {});
    const ir::Definitions definitions(fused->kernel);
    ir::Walk(fused->kernel.body, [&](const ir::Instruction& check) {
      if (!ir::CanFault(check) || fused->kernel.sites[check.a].kind != ir::SiteKind::kRank) return;
      ranks.emplace_back(fused->kernel.sites[check.a].parameter,
                         definitions.Constant(check.operands.back()).value_or(0));
    });
  }

  const CachedKernel* producer;
  const CachedKernel* consumer;
  std::vector<ir::Link> links;

  CachedKernel* kernel = nullptr;  ///< Null if they do not fuse.
  /// The lowest element to fault might not be the one that the first stage to fault would name.
  bool blurs_faults = false;
  bool producer_repeats = false;
  bool consumer_repeats = false;
  std::vector<std::pair<int, std::int64_t>> ranks;  ///< What the kernel expects of some parameters.
};

constinit InternTable<Fusion, 256> fusions;

const Fusion& FusionOf(const CachedKernel& producer, const CachedKernel& consumer,
                       const std::vector<ir::Link>& links) {
  const auto matches = [&](const Fusion& known) {
    return known.producer == &producer && known.consumer == &consumer && known.links == links;
  };
  return fusions.Get(producer.GetDigest()[0] ^ consumer.GetDigest()[1], matches, producer, consumer, links);
}

bool IsCompiled(const Stage& stage) {
  const Job& job = stage.job;
  return stage.selection->GetTier() == Tier::kJit && job.IsLowered() && stage.box == job.Whole() &&
         !job.settings.progress && !job.script &&
         // An AutoBrick changes to the fused kernel once that is compiled, which would change a sum's order.
         (!stage.is_auto || job.settings.math != codegen::MathMode::kExact ||
          !job.kernel->IsOrderSensitive());
}

bool RunAlike(const Stage& one, const Stage& other) {
  const auto settings = [](const Stage& stage) {
    const Settings& own = stage.job.settings;
    return std::tuple(stage.is_auto, own.math, own.check_bounds, own.memory_limit, own.recursion_depth);
  };
  if (!IsCompiled(one) || !IsCompiled(other) || settings(one) != settings(other)) return false;
  if (one.selection == other.selection) return true;
  return !one.is_auto && one.selection->Absence().empty() && other.selection->Absence().empty() &&
         std::ranges::equal(one.selection->Places(), other.selection->Places(), {}, &Place::device,
                            &Place::device);
}

/// True if the shapes alone make some element fault, or might.
bool ShapesMayFault(const Job& job, const Fusion& fusion) {
  const auto is_huge = [](const ir::Extents& extents) {
    return std::ranges::max(extents.lengths) > INT32_MAX;
  };
  return is_huge(job.domain) || std::ranges::any_of(job.operands, is_huge, &Operand::extents) ||
         std::ranges::any_of(fusion.ranks,
                             [&](const auto& rank) { return job.ExtentsOf(rank.first).rank != rank.second; });
}

Job Concatenate(const Job& producer, const Job& consumer, CachedKernel* kernel) {
  Job job;
  job.kernel = kernel;
  job.settings = producer.settings.allow_fallback ? consumer.settings : producer.settings;
  job.domain = producer.domain;
  job.operands.reserve(producer.operands.size() + consumer.operands.size());
  for (const Job* part : {&producer, &consumer})
    job.operands.insert(job.operands.end(), part->operands.begin(), part->operands.end());
  for (Operand& operand : job.operands) {
    operand.overlaps = false;
    operand.twin = -1;
  }
  FindOverlaps(job);
  return job;
}

void AddPart(Stage& whole, Stage&& part) {
  if (part.parts.empty()) {
    whole.parts.push_back(std::move(part));
  } else if (whole.parts.empty()) {
    whole.parts = std::move(part.parts);
  } else {
    std::ranges::move(part.parts, std::back_inserter(whole.parts));
  }
}

/// Replaces `producer` with both. `may_replay` says that the launch overwrites none of its inputs.
bool TryFuse(Stage& producer, Stage& consumer, bool may_replay) {
  std::vector<ir::Link> links;
  for (const Port& input : consumer.ports) {
    if (const Port* output = FindPort(producer, input.link))
      links.push_back({output->parameter, input.parameter});
  }
  if (links.empty() || producer.parts.size() + consumer.parts.size() >= kMostParts ||
      !RunAlike(producer, consumer))
    return false;
  const Fusion& fusion = FusionOf(*producer.job.kernel, *consumer.job.kernel, links);
  if (fusion.kernel == nullptr) return false;
  Stage whole{Concatenate(producer.job, consumer.job, fusion.kernel), producer.box, producer.selection,
              producer.is_auto};
  whole.replays = producer.replays || consumer.replays || fusion.blurs_faults;
  const bool repeats = fusion.producer_repeats && (consumer.parts.empty() || fusion.consumer_repeats);
  if (whole.replays && !(may_replay && repeats)) return false;
  if (ShapesMayFault(whole.job, fusion)) return false;
  for (const Port& port : producer.ports) {
    if (FindPort(consumer, port.link) == nullptr) whole.ports.push_back(port);
  }
  for (Port port : consumer.ports) {
    port.parameter += static_cast<int>(producer.job.operands.size());
    if (FindPort(producer, port.link) == nullptr) whole.ports.push_back(port);
  }
  AddPart(whole, std::move(producer));
  AddPart(whole, std::move(consumer));
  producer = std::move(whole);
  return true;
}

}  // namespace

Stages FuseStages(Stages stages) {
  if (InForkedChild()) return stages;
  const bool may_replay = FindHazards(stages).empty();
  Stages fused;
  for (Stage& stage : stages) {
    fused.push_back(std::move(stage));
    while (fused.size() > 1 && TryFuse(fused.end()[-2], fused.back(), may_replay)) fused.pop_back();
  }
  return fused;
}

}  // namespace pbricks::runtime

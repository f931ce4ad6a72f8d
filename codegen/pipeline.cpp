#include <algorithm>
#include <bit>

#include "codegen/compile.hpp"
#include "codegen/dump.hpp"
#include "codegen/groups/groups.hpp"
#include "codegen/lower/atomics.hpp"
#include "codegen/lower/interface.hpp"
#include "codegen/lower/private_words.hpp"
#include "codegen/lower/privatize.hpp"
#include "codegen/lower/walk.hpp"
#include "codegen/schedule/propose.hpp"
#include "codegen/scratch.hpp"
#include "ir/analysis/ranges.hpp"
#include "ir/analysis/usage.hpp"
#include "ir/analysis/wrapping.hpp"
#include "ir/definitions.hpp"
#include "ir/format/verify.hpp"
#include "ir/passes/contraction.hpp"
#include "ir/passes/range_folding.hpp"
#include "ir/passes/specialize.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;

/// A driver sets this much aside for every thread that the device can hold.
constexpr std::int64_t kMostPrivateBytesOnGpu = 64 << 10;
constexpr std::int64_t kMostPrivateBytesOnCpu = 4 << 20;
constexpr std::int64_t kLargestProbed = 2000;
constexpr std::int64_t kLargestCopied = 1000;

/// A kernel whose place in the domain is its position alone, and the bounds on that.
struct Walked {
  ir::Kernel kernel;
  ir::Box box;
};

Walked PrepareWalk(ir::Kernel kernel, const ir::Facts& facts, bool flat) {
  ir::Box box = ir::DomainBounds(facts);
  if (flat) {
    ExpandNeighbors(kernel, facts, box, {});
    box.end = {facts.shapes.contains(ir::kDomain) ? box.Size() : box.end[0], 1, 1};
  }
  UsePositions(kernel, flat);
  ir::Specialize(kernel, facts);
  return {std::move(kernel), box};
}

void CheckPrivateMemory(const ir::Kernel& kernel, const ir::Facts& facts, const Target& target) {
  const std::int64_t limit = target.isa == Isa::kCpu ? kMostPrivateBytesOnCpu : kMostPrivateBytesOnGpu;
  std::int64_t bytes = 0;
  for (const ir::Object& object : kernel.objects) {
    constexpr std::int64_t kFarTooMany = std::int64_t{1} << 40;
    const std::int64_t copies =
        object.kind == ir::ObjectKind::kStack ? std::max<std::int64_t>(facts.stack_limit, 1) : 1;
    if (ir::IsPrivate(object))
      bytes += object.size > kFarTooMany / copies ? kFarTooMany : object.size * copies;
  }
  if (bytes <= limit) return;
  throw Unsupported("an element needs " + std::to_string(bytes) +
                    " bytes of private memory, and this device allows " + std::to_string(limit) +
                    "; use smaller local arrays or a lower recursion depth");
}

bool IsFlat(const ir::Kernel& kernel, const ir::Facts& facts, const Target& target) {
  if (!ir::Uses(kernel.body, Op::kPosition) && !ir::Uses(kernel.body, Op::kNeighbor)) return true;
  // Rows shorter than a vector would leave most lanes idle.
  const ir::Extents* domain = ir::FindShape(kernel, facts, ir::kDomain);
  if (target.isa != Isa::kCpu) return false;
  return domain != nullptr ? domain->rank > 1 && domain->lengths[0] <= target.vector_bytes / 8
                           : facts.short_rows;
}

std::int64_t CountBranches(const ir::Region& region) {
  std::int64_t count = 0;
  ir::Walk(region, [&](const ir::Instruction& instruction) {
    count += instruction.op == Op::kIf || instruction.op == Op::kCheck ? 1 : 0;
  });
  return count;
}

/// Sums cost next to nothing on linear values, so what counts is the rest.
std::int64_t CountNonlinear(const ir::Region& region) {
  std::int64_t count = 0;
  ir::Walk(region, [&](const ir::Instruction& instruction) {
    count += instruction.op == Op::kConst || instruction.op == Op::kAdd ? 0 : 1;
  });
  return count;
}

/// A CPU needs linear indices, so it leaves out every clamp on x. A GPU clamps cheaply at the edge
/// of a tile, and leaves out only branches.
Halo ChooseHalo(const Walked& walked, const ir::Facts& facts, const Target& target) {
  const bool is_cpu = target.isa == Isa::kCpu;
  const Halo halo = is_cpu ? FindNeighborHalo(walked.kernel, facts, walked.box) : Halo{};
  if (!facts.shapes.contains(ir::kDomain) || ir::CountInstructions(walked.kernel.body) > kLargestProbed)
    return halo;
  return ProbeHalo(walked.kernel, facts, walked.box, halo, is_cpu ? 1 : 3,
                   is_cpu ? CountNonlinear : CountBranches);
}

bool NeedsOnlyMasks(const Target& target, const Traits& traits, const Halo& halo) {
  if (traits.instructions > kLargestCopied) return true;
  if (halo != Halo{}) return false;
  // Beside a loop, mask registers cost nothing, unless the data is interleaved.
  const bool masks_are_free = target.vector_bytes == 64 && traits.gathers == 0;
  return traits.divergent_loops || (masks_are_free && traits.has_loops);
}

/// Sets the program's workers and schedule. Of the layout, a GPU uses only the halo.
CpuLayout ChooseSchedule(Program& program, const Walked& walked, const ir::Facts& facts, int tuning,
                         bool ordered, const PrivateAtomics& atomics) {
  const Target& target = program.target;
  const bool shape_known = facts.shapes.contains(ir::kDomain);
  const Halo halo = ChooseHalo(walked, facts, target);
  Traits traits = FindTraits(walked.kernel, facts, walked.box, halo);
  if (!ordered) atomics.Adjust(traits, walked.kernel);
  // A second run would read what the first has written.
  if (program.aliased) traits.tileable_with_retry = false;
  std::vector<Plan> plans = target.isa == Isa::kCpu ? CpuPlans(target, traits, walked.box.end, shape_known)
                                                    : GpuPlans(target, traits, walked.box.end,
                                                               shape_known || program.schedule.flat);
  if (ordered || !shape_known) plans.resize(1);
  program.tunings = static_cast<int>(plans.size());
  const Plan& plan = plans[std::clamp(tuning, 0, program.tunings - 1)];
  program.workers = plan.workers;
  program.schedule.tile = plan.tile;
  program.schedule.team = plan.team;
  program.schedule.block = plan.block;
  program.hints.prefetches =
      shape_known && traits.reads_other_rows && !traits.has_loops &&
      walked.box.Size() > target.cache_bytes / 2 / std::max<std::int64_t>(traits.widest_size, 1);
  return {.halo = halo, .masks_only = NeedsOnlyMasks(target, traits, halo)};
}

/// The output whose cache lines the CPU's vectors should follow, if the kernel is bound by memory.
std::optional<int> ChooseAnchor(const Program& program, const ir::Usage& usage, const ir::Box& box) {
  const ir::Kernel& kernel = program.kernel;
  if (usage.has_loops || box.Length(0) < 1024 || program.schedule.block[0] != 0) return std::nullopt;
  for (int parameter = 0; parameter < static_cast<int>(kernel.parameters.size()); ++parameter) {
    const auto size = static_cast<std::uint64_t>(kernel.parameters[parameter].element_size);
    if (kernel.parameters[parameter].kind == ir::ParameterKind::kOutput &&
        usage.parameters[parameter].stores && std::has_single_bit(size) && size <= 8) {
      return parameter;
    }
  }
  return std::nullopt;
}

/// Outputs too large to stay in the cache need not be read into it first.
void ChooseStreamed(Program& program, const Request& request, const ir::Usage& usage) {
  const ir::Extents* domain = ir::FindShape(program.kernel, request.facts, ir::kDomain);
  if (domain == nullptr || request.aliased) return;
  for (int parameter = 0; parameter < static_cast<int>(usage.parameters.size()); ++parameter) {
    const ir::ParameterUsage& use = usage.parameters[parameter];
    const std::int64_t size = program.kernel.parameters[parameter].element_size;
    if (use.always_written && !use.loads && domain->Size() * size >= program.target.cache_bytes) {
      program.hints.streamed.push_back(BufferObject(program, Argument::Kind::kStream, parameter));
    }
  }
}

void LowerElements(Program& program, ir::Kernel kernel, const Request& request) {
  const Target& target = program.target;
  const ir::Facts& facts = request.facts;
  // The order of a floating sum must not change when the kernel comes to be specialised.
  const bool ordered = HasOrderedReduction(kernel);
  const ir::Facts general{
      .size_bits = facts.size_bits, .short_rows = facts.short_rows, .stack_limit = facts.stack_limit};
  const ir::Facts& planning_facts = ordered ? general : facts;
  std::optional<ir::Kernel> unspecialized;
  if (ordered) unspecialized = kernel;

  ir::Specialize(kernel, facts);
  ir::FoldByRanges(kernel, facts, ir::DomainBounds(facts));
  DumpKernel(kernel, "specialized");

  const ir::Kernel& planned = unspecialized ? *unspecialized : kernel;
  const ir::Usage usage = ir::FindUsage(planned);
  const bool flat = IsFlat(planned, planning_facts, target);
  program.schedule.flat = flat;
  program.schedule.cost = usage.cost;
  program.schedule.uneven = usage.has_long_loops;
  Walked walked = PrepareWalk(std::move(kernel), facts, flat);
  const PrivateAtomics atomics(walked.kernel, target, facts);
  CpuLayout layout = unspecialized
                         ? ChooseSchedule(program, PrepareWalk(std::move(*unspecialized), general, flat),
                                          general, 0, true, atomics)
                         : ChooseSchedule(program, walked, facts, request.tuning, false, atomics);

  program.kernel = std::move(walked.kernel);
  Elements elements(program, request, walked.box);
  program.schedule.striding = ordered || !program.partials.empty();
  if (!ordered) atomics.Adjust(program.schedule);
  ir::Region body;
  ir::Builder builder(program.kernel, body);
  elements.GetReductions().Start(builder);
  atomics.Around(program, builder, [&] {
    if (target.isa == Isa::kCpu) {
      if (!ordered) layout.anchor = ChooseAnchor(program, usage, walked.box);
      if (!usage.has_loops && program.schedule.block[0] == 0) ChooseStreamed(program, request, usage);
      EmitCpuWalk(program, elements, builder, layout);
    } else {
      EmitGpuWalk(program, elements, builder, layout.halo, facts);
    }
  });
  elements.GetReductions().Finish(builder);
  program.kernel.body = std::move(body);
}

}  // namespace

Program Lower(ir::Kernel kernel, const Target& target, const Request& request) {
  DumpKernel(kernel, "source");
  Program program{.target = target, .math = request.math, .aliased = request.aliased};
  const ir::Facts& facts = request.facts;
  if (request.check_bounds) {
    ir::ForgetOverflowPromises(kernel);
  } else {
    ir::RemoveBoundsChecks(kernel);
  }
  if (request.math != MathMode::kExact && HasFma(target)) ir::FuseMultiplyAdds(kernel);
  CheckPrivateMemory(kernel, facts, target);
  if (HasGroups(kernel)) {
    LowerGroups(program, std::move(kernel), request);
  } else {
    LowerElements(program, std::move(kernel), request);
  }
  ExpandAtomics(program);
  if (target.isa == Isa::kCpu && program.workers > 1) SplitPrivateWords(program.kernel);
  ir::Specialize(program.kernel, facts);
  BindArguments(program);
  CheckTeamMemory(program);
  if (target.isa == Isa::kCpu) program.scratch_bytes = PlaceScratch(program).bytes;
  DumpKernel(program.kernel, "lowered");
  ir::Verify(program.kernel);
  return program;
}

}  // namespace pbricks::codegen

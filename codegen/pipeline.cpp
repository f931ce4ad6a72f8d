// From an element's code to a worker's. kPasses names every pass, and the functions below it say in which
// order they run:
//
//   1. Put in what is known of the launch, and write the element's place in terms of positions.
//   2. Choose a schedule.
//   3. Make a version of the code for each place where it will run, and optimise each by itself.
//   4. Wrap the versions in the walk, which finds each worker's positions.
//   5. Turn streams, shapes and host values into arguments.
#include "codegen/pipeline.hpp"

#include <algorithm>
#include <utility>

#include "codegen/dump.hpp"
#include "codegen/groups/collectives.hpp"
#include "codegen/groups/group_walk.hpp"
#include "codegen/groups/memory_limits.hpp"
#include "codegen/groups/separate_lanes.hpp"
#include "codegen/lower/atomics.hpp"
#include "codegen/lower/interface.hpp"
#include "codegen/lower/private_words.hpp"
#include "codegen/lower/privatize.hpp"
#include "codegen/lower/unlocking.hpp"
#include "codegen/lower/walk.hpp"
#include "codegen/schedule/cpu_schedules.hpp"
#include "codegen/schedule/folding.hpp"
#include "codegen/schedule/gpu_schedules.hpp"
#include "codegen/schedule/group_schedules.hpp"
#include "codegen/schedule/loop_axis.hpp"
#include "codegen/schedule/periods.hpp"
#include "codegen/schedule/propose.hpp"
#include "codegen/scratch.hpp"
#include "codegen/shader/basic_operations.hpp"
#include "codegen/shader/exact_floats.hpp"
#include "codegen/shader/exits.hpp"
#include "codegen/shader/math_functions.hpp"
#include "codegen/shader/nesting.hpp"
#include "codegen/shader/rounding.hpp"
#include "codegen/shader/words.hpp"
#include "codegen/spirv/legalize.hpp"
#include "codegen/spirv_features.hpp"
#include "codegen/teams/cooperate.hpp"
#include "ir/analysis/ranges.hpp"
#include "ir/definitions.hpp"
#include "ir/format/verify.hpp"
#include "ir/passes/atomic_groups.hpp"
#include "ir/passes/bit_counts.hpp"
#include "ir/passes/clamped_loads.hpp"
#include "ir/passes/collapse.hpp"
#include "ir/passes/contraction.hpp"
#include "ir/passes/early_checks.hpp"
#include "ir/passes/held_loads.hpp"
#include "ir/passes/held_slots.hpp"
#include "ir/passes/hoisting.hpp"
#include "ir/passes/lift_updates.hpp"
#include "ir/passes/lookahead.hpp"
#include "ir/passes/loop_starts.hpp"
#include "ir/passes/merge_loops.hpp"
#include "ir/passes/narrowing.hpp"
#include "ir/passes/offsets.hpp"
#include "ir/passes/overflow.hpp"
#include "ir/passes/padding.hpp"
#include "ir/passes/range_folding.hpp"
#include "ir/passes/recount.hpp"
#include "ir/passes/runs.hpp"
#include "ir/passes/selects.hpp"
#include "ir/passes/simplify.hpp"
#include "ir/passes/sinking.hpp"
#include "ir/passes/small_arrays.hpp"
#include "ir/passes/specialize.hpp"
#include "ir/passes/staging.hpp"
#include "ir/passes/sum_folding.hpp"
#include "ir/passes/tile.hpp"
#include "ir/passes/unroll.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;

constexpr ir::Triple kOneElement{1, 1, 1};
/// The loads of four trips from one row make one wide load.
constexpr int kTripsTogether = 4;
constexpr std::int64_t kLargestUnrolled = 500;

/// What the passes work on.
struct Unit {
  Program program;
  Request request;
  ir::Box domain;  ///< As it is walked.

  // Of the version that is being made.
  Halo halo;
  ir::Triple tile = kOneElement;
  ir::Triple extent = kOneElement;  ///< What the code runs so far: one element, or the tile.
  bool numbered = false;            ///< `position x` counts tiles.

  std::vector<int> group_arrays;
  std::vector<int> coalesced_outputs;
  ir::Region filling;
  ir::Guard guard;
  bool reshaped = false;  ///< One of the passes that Reshape repeats has changed the kernel.

  ir::Kernel& Kernel() { return program.kernel; }
  const ir::Facts& Facts() const { return request.facts; }
  /// Bounds `position` in the version.
  ir::Box Starts() const { return TileNumbers(TileStarts(domain, halo, extent), numbered ? extent[0] : 1); }
  bool OnCpu() const { return program.target.isa == Isa::kCpu; }
  /// The most of an element's data that is worth keeping in registers.
  std::int64_t RegisterBytes() const { return OnCpu() ? 160 : 320; }
  bool HasLanes() const { return OnCpu() && program.workers > 1; }
  /// A GPU's tiles start at multiples of their size, so that their accesses can be wide.
  bool WidensAccesses() const { return !OnCpu() && request.aligned; }
  ir::Triple Granule() const {
    return WidensAccesses() && extent != kOneElement ? program.workload.granule : kOneElement;
  }
  void TakeDomain(bool is_new) {
    if (!is_new) return;
    program.workload.folded = Facts().shapes.at(ir::kDomain);
    domain = ir::DomainBounds(Facts());
    reshaped = true;
  }
  void TakeParts(std::int64_t parts) {
    program.workload.parts *= parts;
    TakeDomain(parts > 1);
  }
  /// Elements that run twice do no harm if they store the same bytes again.
  ir::Triple OverlapGranule() const {
    const ir::Kernel& kernel = program.kernel;
    const bool harmless = !program.aliased && ir::IsRepeatable(kernel) &&
                          !ir::Uses(kernel.body, Op::kAtomic) && !ir::Contains(kernel.body, ir::Reduces);
    return !program.schedule.shifted || harmless ? tile : program.workload.granule;
  }
};

struct Pass {
  std::string_view name;
  void (*run)(Unit&);
};

// clang-format off
constexpr auto kPasses = std::to_array<Pass>({
  {"forget-overflow",     [](Unit& u) { ir::ForgetOverflowPromises(u.Kernel()); }},
  {"remove-checks",       [](Unit& u) { ir::RemoveBoundsChecks(u.Kernel()); }},
  {"fuse-multiply-adds",  [](Unit& u) { ir::FuseMultiplyAdds(u.Kernel()); }},
  {"merge-loops",         [](Unit& u) { ir::MergeLoops(u.Kernel()); }},
  {"advance-counters",    [](Unit& u) { ir::AdvanceCounters(u.Kernel()); }},
  {"count-bits",          [](Unit& u) { ir::CountBits(u.Kernel()); }},
  {"specialize",          [](Unit& u) { ir::Specialize(u.Kernel(), u.Facts()); }},
  {"fold-by-ranges",      [](Unit& u) { ir::FoldByRanges(u.Kernel(), u.Facts(), u.Starts()); }},
  {"fold-domain",         [](Unit& u) { u.TakeDomain(FoldDomain(u.Kernel(), u.request.facts)); }},
  {"merge-short-rows",    [](Unit& u) { u.TakeDomain(MergeShortRows(u.Kernel(), u.request.facts)); }},
  {"loop-to-axis",        [](Unit& u) { u.TakeParts(MakeLoopAnAxis(u.Kernel(), u.request.facts)); }},
  {"hold-slots",          [](Unit& u) { u.reshaped |= ir::HoldSlots(u.Kernel()); }},
  {"promote-arrays",      [](Unit& u) { ir::PromoteSmallArrays(u.Kernel(), u.Facts(), u.domain, u.RegisterBytes()); }},
  {"recount-loops",       [](Unit& u) { u.reshaped |= ir::RecountLoops(u.Kernel(), u.Facts(), u.domain); }},
  {"nest-loops",          [](Unit& u) { u.reshaped |= ir::NestLoops(u.Kernel(), u.Facts(), u.domain); }},
  {"fold-by-sums",        [](Unit& u) { u.reshaped |= ir::FoldBySums(u.Kernel(), u.Facts(), u.domain); }},
  {"expand-neighbors",    [](Unit& u) { ExpandNeighbors(u.Kernel(), u.Facts(), u.domain, u.halo); }},
  {"use-positions",       [](Unit& u) { UsePositions(u.Kernel(), u.program.workload.flat); }},

  {"fix-sub-groups",      [](Unit& u) { FixSubGroups(u.Kernel(), LayOutGroup(u.program)); }},
  {"size-group-arrays",   [](Unit& u) { u.group_arrays = SizeGroupArrays(u.Kernel(), u.Facts(), u.program.target); }},
  {"expand-collectives",  [](Unit& u) { ExpandCollectives(u.Kernel(), LayOutGroup(u.program)); }},
  {"use-group-positions", [](Unit& u) { UseGroupPositions(u.Kernel(), LayOutGroup(u.program)); }},
  {"separate-lanes",      [](Unit& u) { SeparateLanes(u.Kernel(), u.program.workers, u.Facts()); }},

  {"pad-loop",            [](Unit& u) { ir::PadLoop(u.Kernel(), u.Facts(), u.domain); }},
  {"tile",                [](Unit& u) { ir::Tile(u.Kernel(), u.extent = u.tile, u.OverlapGranule()); }},
  {"number-tiles",        [](Unit& u) { NumberTiles(u.Kernel(), u.Facts(), u.Starts(), u.extent[0]);
                                        u.numbered = true; }},
  {"simplify",            [](Unit& u) { ir::Simplify(u.Kernel()); }},
  {"unroll",              [](Unit& u) { ir::UnrollLoops(u.Kernel(), kTripsTogether, kLargestUnrolled); }},
  {"hoist",               [](Unit& u) { ir::HoistInvariants(u.Kernel()); }},
  {"peel",                [](Unit& u) { ir::PeelFirstTrips(u.Kernel()); }},
  {"hold-loads",          [](Unit& u) { ir::HoldLoads(u.Kernel(), u.program.aliased); }},
  {"look-ahead",          [](Unit& u) { ir::AddLookahead(u.Kernel(), kTripsTogether); }},
  {"split-clamped-loads", [](Unit& u) { ir::SplitClampedLoads(u.Kernel(), u.Facts(), u.Starts()); }},
  {"normalize-offsets",   [](Unit& u) { ir::NormalizeOffsets(u.Kernel(), u.Facts(), u.Starts(),
                                            u.Granule(), u.WidensAccesses() ? 16 : 1); }},
  {"narrow",              [](Unit& u) { ir::NarrowByRanges(u.Kernel(), u.Facts(), u.Starts(),
                                                             u.program.schedule.chunk > 0); }},
  {"narrow-to-halves",    [](Unit& u) { ir::NarrowToHalves(u.Kernel(), u.Facts(), u.Starts()); }},
  {"guard-checks",        [](Unit& u) { u.guard = ir::GuardChecks(u.Kernel()); }},
  {"checks-first",        [](Unit& u) { ir::MoveChecksFirst(u.Kernel()); }},
  {"form-selects",        [](Unit& u) { ir::FormSelects(u.Kernel()); }},
  {"sink-calls",          [](Unit& u) { ir::SinkCalls(u.Kernel()); }},
  {"group-atomics",       [](Unit& u) { ir::GroupAtomics(u.Kernel()); }},
  {"stage-gathers",       [](Unit& u) { ir::StageRepeatedGathers(u.Kernel(), kMostStagedBytes / u.program.workers); }},
  {"stage-columns",       [](Unit& u) { u.filling = ir::StageColumns(u.Kernel(), u.tile[2] > 1 ? 2 : 1,
                                                                     kMostStagedBytes / u.program.workers); }},
  {"run-along-rows",      [](Unit& u) { ir::RunAlongRows(u.Kernel(), u.program.schedule.run); }},
  {"collapse-loops",      [](Unit& u) { ir::CollapseLoops(u.Kernel()); }},
  {"lift-updates",        [](Unit& u) { ir::LiftUpdates(u.Kernel()); }},
  {"cooperate",           [](Unit& u) { Cooperate(u.program, u.coalesced_outputs); }},

  {"unlock-atomics",      [](Unit& u) { UnlockAtomics(u.program); }},
  {"expand-atomics",      [](Unit& u) { ExpandAtomics(u.program); }},
  {"split-private-words", [](Unit& u) { SplitPrivateWords(u.Kernel()); }},
  {"bind-arguments",      [](Unit& u) { BindArguments(u.program); }},

  {"expand-halves",       [](Unit& u) { spirv::ExpandHalves(u.Kernel(), u.program.target); }},
  {"correct-floats",      [](Unit& u) { shader::CorrectFloats(u.Kernel(), u.program.target, u.program.math,
                                                              shader::Subnormals::kKept); }},
  {"expand-math",         [](Unit& u) { shader::ExpandMathFunctions(u.Kernel(), u.program.target, u.program.math); }},
  {"expand-basics",       [](Unit& u) { shader::ExpandBasicOperations(u.Kernel());
                                        shader::ExpandRounding(u.Kernel(), u.program.target); }},
  {"legalize-spirv",      [](Unit& u) { spirv::Legalize(u.Kernel(), u.program.target); }},
  {"keep-blocks-flat",    [](Unit& u) { shader::KeepBlocksFlat(u.Kernel()); }},
  {"single-level-exits",  [](Unit& u) { shader::MakeExitsSingleLevel(u.Kernel()); }},
  {"type-memory",         [](Unit& u) { shader::TypeMemoryByWords(u.Kernel(), u.program.target); }},
});
// clang-format on

/// An entry of kPasses. A name that is not there does not compile.
struct Named {
  consteval Named(const char* name) : pass(*std::ranges::find(kPasses, name, &Pass::name)) {}
  Pass pass;
};

class Pipeline {
 public:
  Pipeline(ir::Kernel kernel, const Target& target, const Request& request, const PassWatcher& watcher)
      : u_{{.target = target,
            .math = request.math,
            .aliased = request.aliased,
            .borrowed = request.borrowed,
            .kernel = std::move(kernel)},
           request,
           ir::DomainBounds(request.facts)},
        runner_(watcher) {}

  Program Lower() && {
    Program& program = u_.program;
    DumpKernel(u_.Kernel(), "source");
    u_.request.check_bounds ? Run({"forget-overflow"}) : Run({"remove-checks"});
    if (program.math != MathMode::kExact && HasFma(program.target)) Run({"fuse-multiply-adds"});
    Run({"merge-loops", "advance-counters", "count-bits"});
    CheckPrivateMemory(u_.Kernel(), u_.Facts(), program.target);
    HasGroups(u_.Kernel()) ? LowerGroups() : LowerElements();
    Run({"expand-atomics"});
    if (u_.OnCpu()) Run({"unlock-atomics"});
    if (u_.HasLanes()) Run({"split-private-words"});
    Run({"specialize", "bind-arguments"});
    if (program.target.isa == Isa::kVulkan) LowerToShader();
    if (program.target.isa == Isa::kSpirv &&
        HasFeature(program.target, spirv::OfType(spirv::kRoughDivision, ir::Type::kF32)))
      Run({"expand-halves", "correct-floats"});
    CheckTeamMemory(program);
    if (u_.OnCpu()) program.scratch_bytes = PlaceScratch(program).bytes;
    runner_.Finish(u_.Kernel());
    DumpKernel(u_.Kernel(), "lowered");
    ir::Verify(u_.Kernel());
    return std::move(program);
  }

  ir::Kernel RunOnly(const std::vector<Pass>& passes) && {
    HasGroups(u_.Kernel()) ? ScheduleGroups() : Adopt({Schedule{}});
    CheckNumbers(u_.program.schedule);
    u_.halo = u_.program.schedule.halo;
    u_.tile = u_.program.schedule.tile;
    for (const Pass& pass : passes) Run(u_, pass);
    if (u_.guard.dropped > 0) ShowGuard();
    u_.Kernel().body.insert(u_.Kernel().body.begin(), u_.filling.begin(), u_.filling.end());
    ir::Verify(u_.Kernel());
    return std::move(u_.Kernel());
  }

 private:
  /// Puts the guard of the element by itself around its code.
  void ShowGuard() {
    ir::Region code = std::exchange(u_.Kernel().body, {});
    ir::Builder builder(u_.Kernel(), u_.Kernel().body);
    Position own{};
    for (int axis = 0; axis < 3; ++axis) own[axis] = builder.Emit(Op::kPosition, ir::Type::kI64, {}, axis);
    builder.When(u_.guard.Emit(builder, own, own), [&] { builder.Append(std::move(code)); });
    ir::Simplify(u_.Kernel());
  }

  void LowerElements() {
    Program& program = u_.program;
    // The order of a floating sum must not change when the kernel comes to be specialised.
    std::optional<Unit> unspecialized;
    if (ordered_) unspecialized = Unspecialized();
    Unit& planned = unspecialized ? *unspecialized : u_;

    Run({"specialize", "fold-by-ranges"});
    Reshape();
    DumpKernel(u_.Kernel(), "specialized");
    const ir::Usage usage = ir::FindUsage(planned.Kernel());
    program.workload = planned.program.workload = {
        .flat = !u_.request.gapped && IsFlat(planned.Kernel(), planned.Facts(), program.target),
        .folded = program.workload.folded,
        .parts = program.workload.parts,
        .uneven = usage.has_long_loops,
        .cost = usage.cost};
    PrepareWalk(u_);
    if (unspecialized) PrepareWalk(*unspecialized);
    const PrivateAtomics atomics(u_.Kernel(), program.target, u_.Facts());
    ScheduleElements(planned, usage, atomics);

    Elements elements = StartWalk(atomics);
    const Versions versions = MakeVersions();
    EmitWalk([&](ir::Builder& builder) {
      elements.GetReductions().Start(builder);
      atomics.Around(program, builder, [&] {
        u_.OnCpu() ? EmitCpuWalk(program, elements, builder, versions)
                   : EmitGpuWalk(program, elements, builder, versions, u_.Facts());
      });
      elements.GetReductions().Finish(builder);
    });
  }

  /// Brings other spellings of indices and loops to the one that the schedules know.
  void Reshape() {
    constexpr int kMostRounds = 10;
    const bool may_fold = !ordered_ && !u_.request.gapped && u_.Facts().shapes.contains(ir::kDomain);
    const ir::Region& code = u_.Kernel().body;
    for (int round = 0; round < kMostRounds; ++round) {
      const bool divides = ir::Contains(code, ir::MayDivide);
      if (divides && may_fold) Run({"fold-domain"});
      if (ir::Uses(code, Op::kLoop)) Run({"recount-loops"});
      if (ir::Uses(code, Op::kLoop) && divides) Run({"nest-loops"});
      if (divides || ir::Uses(code, Op::kSub)) Run({"fold-by-sums"});
      if (ir::Uses(code, Op::kLoop) && !u_.program.aliased && !u_.reshaped) Run({"hold-slots"});
      if (ir::Uses(code, Op::kLoop) && !u_.program.aliased && !u_.reshaped && may_fold) Run({"loop-to-axis"});
      if (!std::exchange(u_.reshaped, false)) break;
      Run({"fold-by-ranges"});
    }
    if (u_.Facts().shapes.contains(ir::kDomain)) Run({"promote-arrays"});
    const Target& target = u_.program.target;
    if (may_fold &&
        (HasShortRows(u_.Kernel(), u_.Facts(), target) || HasRowsForTiles(u_.Kernel(), u_.Facts(), target)))
      Run({"expand-neighbors", "merge-short-rows", "simplify"});
  }

  void LowerGroups() {
    ScheduleGroups();
    const GroupLayout layout = LayOutGroup(u_.program);
    Run({"fix-sub-groups", "specialize", "fold-by-ranges", "size-group-arrays", "expand-collectives"});
    Run({"expand-neighbors", "use-positions", "use-group-positions", "specialize", "fold-by-ranges"});
    if (layout.on_cpu && layout.KeepsRows()) Run({"separate-lanes"});

    const PrivateAtomics atomics(u_.Kernel(), u_.program.target, u_.Facts());
    Elements elements = StartWalk(atomics);
    ir::Region version = MakeVersion({}, kOneElement);
    EmitWalk([&](ir::Builder& builder) {
      EmitGroupWalk(u_.program, elements, builder, std::move(version), layout, u_.group_arrays, atomics);
    });
  }

  void LowerToShader() {
    Run({"expand-halves", "correct-floats", "expand-math", "expand-basics", "legalize-spirv"});
    Run({"type-memory", "simplify"});
    const bool is_shallow = HasFeature(u_.program.target, spirv::kShallow);
    if (is_shallow) Run({"keep-blocks-flat"});
    Run({"single-level-exits"});
    if (is_shallow) shader::CheckNesting(u_.Kernel());
  }

  void PrepareWalk(Unit& unit) {
    if (unit.program.workload.flat) {
      Run(unit, {"expand-neighbors"});
      const bool shape_known = unit.Facts().shapes.contains(ir::kDomain);
      unit.domain.end = {shape_known ? unit.domain.Size() : unit.domain.end[0], 1, 1};
    }
    Run(unit, {"use-positions", "specialize"});
  }

  /// The passes for a tile that lies inside `halo`.
  void OptimizeVersion(bool is_interior) {
    const ir::Region& code = u_.Kernel().body;
    if (is_interior && u_.program.schedule.padded) Run({"pad-loop"});
    Run({"expand-neighbors", "fold-by-ranges"});
    if (is_interior && u_.program.schedule.guarded) Run({"guard-checks"});
    if (is_interior && u_.program.schedule.chunk > 0) Run({"lift-updates"});
    if (u_.tile != kOneElement) Run({"tile", "simplify", "fold-by-ranges"});
    if (u_.OnCpu() && u_.tile[0] > 1) Run({"number-tiles"});
    if (is_interior && u_.program.schedule.Cooperates())
      return Run({"hoist", "normalize-offsets", "collapse-loops", "hoist", "narrow", "cooperate", "simplify",
                  "normalize-offsets"});
    const Schedule& schedule = u_.program.schedule;
    if (u_.WidensAccesses() && ir::Uses(code, Op::kLoop) && u_.tile == schedule.tile &&
        !schedule.Cooperates())
      Run({"unroll", "simplify", "fold-by-ranges"});
    if (ir::Uses(code, Op::kLoop) && ir::Contains(code, ir::CanFault)) {
      Run({"hoist"});
      // A CPU runs ahead by itself, and would mispredict the end of one more loop.
      if (!u_.OnCpu()) Run({"look-ahead"});
    }
    if (u_.OnCpu() && !u_.HasLanes() && schedule.run > 0) Run({"peel", "simplify", "hold-loads"});
    if (u_.HasLanes()) Run({"form-selects", "split-clamped-loads"});
    Run({"normalize-offsets"});
    if (u_.OnCpu() && !u_.HasLanes() && !u_.program.aliased && ir::Uses(code, Op::kAtomic))
      Run({"group-atomics"});
    if (u_.OnCpu() && ir::Uses(code, Op::kLoop)) OptimizeCpuLoops();
    Run({"narrow"});
    if (u_.HasLanes()) Run({"narrow-to-halves"});
    if (is_interior && u_.program.schedule.retreating) Run({"checks-first"});
    if (u_.OnCpu()) Run({"sink-calls"});
  }

  void OptimizeCpuLoops() {
    const Schedule& schedule = u_.program.schedule;
    const auto run_along_rows = [&] {
      if (schedule.run > 0 && u_.HasLanes())
        Run({"hoist", "run-along-rows", "simplify", "normalize-offsets"});
    };
    // LLVM leaves a masked load in its loop.
    if (u_.HasLanes()) Run({"hoist"});
    if (schedule.copying) Run({"stage-gathers"});
    if (u_.tile[1] > 1 || u_.tile[2] > 1) {
      Run({"hoist", "stage-columns"});
      ir::Region filling = std::exchange(u_.filling, {});
      OnRegion(u_.Kernel(), filling, [&] {
        Run({"simplify"});
        run_along_rows();
      });
      u_.filling = std::move(filling);
    }
    run_along_rows();
  }

  ir::Region MakeVersion(const Halo& halo, const ir::Triple& tile, bool is_interior = false) {
    runner_.Note("a version for " + Print({.workers = u_.program.workers, .tile = tile, .halo = halo}));
    u_.halo = halo;
    u_.tile = tile;
    u_.extent = kOneElement;
    u_.numbered = false;
    ir::Regs renamed;
    ir::Region version = ir::Clone(u_.Kernel(), u_.Kernel().body, renamed);
    OnRegion(u_.Kernel(), version, [&] { OptimizeVersion(is_interior); });
    return version;
  }

  Versions MakeVersions() {
    const Schedule& schedule = u_.program.schedule;
    Versions versions{.general = MakeVersion({}, kOneElement)};
    if (schedule.tile != kOneElement || schedule.Cooperates() || (u_.OnCpu() && HasOwnInterior(schedule)))
      versions.interior = MakeVersion(schedule.halo, schedule.tile, true);
    versions.guard = std::move(u_.guard);
    versions.filling = std::move(u_.filling);
    return versions;
  }

  Unit Unspecialized() const {
    Unit general = u_;
    general.request.facts.shapes.clear();
    general.request.facts.values.clear();
    general.domain = ir::DomainBounds(general.Facts());
    return general;
  }

  Outline MakeOutline(const ir::Kernel& kernel, const Unit& planned, const ir::Usage& usage,
                      const PrivateAtomics& atomics) const {
    const Program& program = u_.program;
    const std::optional<Schedule>& forced = u_.request.schedule;
    Outline outline{kernel,
                    program.target,
                    u_.request,
                    usage,
                    planned.domain,
                    program.workload.flat,
                    planned.Facts().shapes.contains(ir::kDomain)};
    outline.halo = forced ? forced->halo : ChooseHalo(kernel, planned.Facts(), outline.box, program.target);
    if (u_.OnCpu()) {
      std::tie(outline.traits, outline.cpu) =
          FindCpuTraits(kernel, planned.Facts(), outline.box, outline.halo);
    } else {
      FindGpuTraits(outline, planned.Facts(), !ordered_ && (!forced || forced->guarded));
    }
    if (!ordered_) atomics.Adjust(outline.traits, kernel);
    // A second run would read what the first has written.
    if (program.aliased) outline.traits.tileable_with_retry = false;
    return outline;
  }

  void ScheduleElements(Unit& planned, const ir::Usage& usage, const PrivateAtomics& atomics) {
    Program& program = u_.program;
    const std::optional<Schedule>& forced = u_.request.schedule;
    const Outline outline = MakeOutline(planned.Kernel(), planned, usage, atomics);
    const std::optional<ir::Kernel> padded_kernel = PaddedKernel(outline);
    std::optional<Outline> padded;
    if (padded_kernel) padded.emplace(MakeOutline(*padded_kernel, planned, usage, atomics));
    if (forced) RequireOf(*forced, !forced->padded || padded, "the kernel has no loop to pad");
    if (forced) CheckSchedule(*forced, forced->padded ? *padded : outline);
    std::vector<Schedule> proposals = ProposeSchedules(outline, padded);
    if (!outline.shape_known) proposals.resize(1);
    Adopt(std::move(proposals));
    if (program.schedule.coalesced) u_.coalesced_outputs = CoalescibleOutputs(outline, program.workers);
    program.hints.prefetches = program.schedule.prefetching;
    if (!program.schedule.streamed) return;
    for (const int output : StreamableOutputs(outline))
      program.hints.streamed.push_back(BufferObject(program, Argument::Kind::kStream, output));
  }

  void ScheduleGroups() {
    Program& program = u_.program;
    program.workload = FindGroupWorkload(u_.Kernel(), program.target, u_.Facts());
    std::fill(u_.domain.end.begin() + program.workload.group.rank, u_.domain.end.end(), 1);
    Adopt(ProposeGroupSchedules(u_.Kernel(), program.target, program.workload.group));
    RequireOf(program.schedule, std::ranges::count(program.proposals, program.schedule) > 0,
              "a kernel with groups takes only the schedules that are proposed for it");
  }

  void Adopt(std::vector<Schedule> proposals) {
    Program& program = u_.program;
    program.proposals = std::move(proposals);
    program.schedule = u_.request.schedule.value_or(program.proposals.front());
    program.workers = program.schedule.workers;
    program.hints.resident = program.schedule.resident;
    program.workload.granule =
        TileGranule(program.schedule, u_.domain, u_.Facts().shapes.contains(ir::kDomain));
    for (const Schedule& proposal : program.proposals) runner_.Note("proposed: " + Print(proposal));
    runner_.Note("schedule: " + Print(program.schedule));
  }

  Elements StartWalk(const PrivateAtomics& atomics) {
    Elements elements(u_.program);
    if (u_.OnCpu() && !u_.program.aliased) u_.program.tallies = FindTallies(u_.Kernel());
    for (Tally& tally : u_.program.tallies)
      tally.per_element *= static_cast<double>(u_.program.workload.parts);
    u_.program.workload.striding = ordered_ || !u_.program.partials.empty();
    if (!ordered_) atomics.Adjust(u_.program.workload);
    return elements;
  }

  /// Replaces the element's code with what `emit` writes.
  void EmitWalk(const std::function<void(ir::Builder&)>& emit) {
    runner_.Run("walk", u_.Kernel(), [&] {
      ir::Region body;
      ir::Builder builder(u_.Kernel(), body);
      emit(builder);
      u_.Kernel().body = std::move(body);
    });
  }

  void Run(Unit& unit, const Pass& pass) {
    runner_.Run(pass.name, unit.Kernel(), [&] { pass.run(unit); });
  }
  void Run(Unit& unit, std::initializer_list<Named> passes) {
    for (const Named& named : passes) Run(unit, named.pass);
  }
  void Run(std::initializer_list<Named> passes) { Run(u_, passes); }

  Unit u_;
  const bool ordered_ = ir::HasOrderedReduction(u_.Kernel());
  Runner runner_;
};

}  // namespace

std::string_view WhyNeedsLaunch(const ir::Kernel& kernel) {
  if (ir::Uses(kernel.body, Op::kReserve))
    return "the size of its local arrays, and so its code, depends on the launch";
  return ir::Uses(kernel.body, Op::kTarget) ? "its code depends on the maps of the launch" : "";
}

Program Lower(ir::Kernel kernel, const Target& target, const Request& request, const PassWatcher& watcher) {
  if (const std::string_view reason = WhyNeedsLaunch(kernel); !reason.empty())
    throw Unsupported(std::string(reason));
  return Pipeline(std::move(kernel), target, request, watcher).Lower();
}

std::vector<std::string_view> PassNames() {
  std::vector<std::string_view> names;
  for (const Pass& pass : kPasses) names.push_back(pass.name);
  return names;
}

ir::Kernel RunPasses(ir::Kernel kernel, const Target& target, const Request& request,
                     std::span<const std::string> names) {
  std::vector<Pass> passes;
  for (const std::string& name : names) {
    const auto* const pass = std::ranges::find(kPasses, name, &Pass::name);
    if (pass == kPasses.end()) {
      std::string known;
      for (const Pass& other : kPasses) (known += " ") += other.name;
      throw Unsupported("'" + name + "' is not a pass; they are" + known);
    }
    passes.push_back(*pass);
  }
  return Pipeline(std::move(kernel), target, request, {}).RunOnly(passes);
}

}  // namespace pbricks::codegen

// A mesh on the host's cores, by tiles. A core takes one tile at a time and goes through it in batches. The
// kernel computes a batch's slots, in vectors, into a buffer that stays in the core's cache. A serial loop
// then adds them to the tile's own targets, which no other core touches, and sets aside the few slots for
// earlier tiles' targets. Those are added when all tiles are done. Either way a target gets its slots in the
// order of the entries, so the bits are those of a plain loop however the tiles are cut, and nothing is
// atomic.
//
// A light kernel runs without vectors, and each of its elements adds its own slots at once.
#include "runtime/mesh/on_host.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <deque>

#include "ir/passes/collect.hpp"
#include "pbricks/errors.hpp"
#include "runtime/host/cores.hpp"
#include "runtime/host/cpu.hpp"
#include "runtime/host/native.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/key.hpp"
#include "runtime/mesh/host_adder.hpp"
#include "runtime/mesh/kernels.hpp"
#include "runtime/mesh/tiling.hpp"
#include "runtime/schedule/scheduler.hpp"
#include "runtime/schedule/share.hpp"
#include "runtime/schedule/staging.hpp"
#include "runtime/support/trace.hpp"

namespace pbricks::runtime {
namespace {

/// The slots of a batch fit the second-level cache with room to spare, and outweigh the cost of starting it.
constexpr std::int64_t kBatchBytes = 64 << 10;
/// More tiles balance the cores better, but have longer borders. These are set by the row edge-flux.
constexpr std::int64_t kTilesOfCore = 4;
constexpr std::int64_t kShortestTile = 2048;
/// Where the cuts decide the bits of a reduction, the cores must play no part.
constexpr std::int64_t kFixedTiles = 128;
constexpr std::int64_t kCacheLine = 64;

std::int64_t RoundUp(std::int64_t count, std::int64_t unit) { return (count + unit - 1) / unit * unit; }

std::vector<std::int64_t> CutIntoTiles(const Job& job, const ir::Box& box, Tier tier) {
  const int cores = ThreadsFor(box.Size());
  const bool shows_cuts = tier == Tier::kJit ? job.kernel->IsOrderSensitive()
                                             : std::ranges::any_of(job.operands, &Operand::IsReduction);
  const std::int64_t tiles = tier == Tier::kSeq ? 1
                             : shows_cuts       ? kFixedTiles
                             : cores > 1        ? kTilesOfCore * cores
                                                : 1;
  const std::int64_t length = RoundUp(std::max((box.Size() - 1) / tiles + 1, kShortestTile), UnitOf(job));
  std::vector<std::int64_t> cuts;
  for (std::int64_t cut = box.begin[0]; cut < box.end[0]; cut += length) cuts.push_back(cut);
  cuts.push_back(box.end[0]);
  return cuts;
}

class HostRun {
 public:
  HostRun(const Job& job, const Mesh& mesh, const ir::Box& box, const Route& route, Counters& counters)
      : job_(job),
        mesh_(mesh),
        route_(route),
        progress_(job, box),
        cuts_(CutIntoTiles(job, box, route.tier)) {
    if (route.tier == Tier::kJit) ChooseCode(box, counters);
    std::int64_t bytes = 1;
    for (std::size_t place = 0; place < mesh.mappings.size(); ++place) {
      const Mapping& mapping = mesh.mappings[place];
      if (mapping.use == ir::RowUse::kRead) continue;
      const MeshMap& map = *mapping.map;
      Increment& increment = increments_.emplace_back(job, mapping, place, route.tier, counters);
      if (increment.adder) increment.tiling = map.Remember<Tiling>(cuts_, [&] { return Tiling(map, cuts_); });
      bytes += increment.size * (map.Begin(box.end[0]) - map.Begin(box.begin[0]));
    }
    batch_ = std::clamp<std::int64_t>(kBatchBytes * box.Size() / bytes, 1, Progress::TaskLimit(job, box));
    batch_ =
        RoundUp(static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(batch_))), UnitOf(job));
    Bring(box, counters);
  }

  const Choice& GetChoice() const { return choice_; }

  Outcome Run(Counters& counters) {
    const auto tiles = std::ssize(cuts_) - 1;
    std::vector<Outcome> outcomes(tiles);
    std::atomic<std::int64_t> faulted = tiles;
    const Errand* errand = Errand::Innermost();
    const auto run = [&](std::int64_t first, std::int64_t last) {
      const SharedErrand shared(errand);
      const KeepToThisCore alone;
      Core core(*this);
      for (std::int64_t tile = first; tile < last && tile < faulted; ++tile) {
        core.RunTile(cuts_[tile], cuts_[tile + 1], outcomes[tile]);
        for (std::int64_t lowest = faulted; outcomes[tile].HasFault() && tile < lowest;)
          faulted.compare_exchange_weak(lowest, tile);
      }
    };
    OnAllCores(tiles, false, run);
    counters.tasks += job_.settings.progress ? static_cast<int>(batches_) : 1;
    Outcome outcome;
    for (const Outcome& later : outcomes) outcome.Merge(job_, later);
    if (outcome.HasFault()) return outcome;
    progress_.ThrowIfCancelled();
    for (const Increment& one : increments_) {
      if (one.adder) one.adder->AddSorted(one.data, one.shared, one.tiling->shared.Values());
    }
    return outcome;
  }

 private:
  struct Increment {
    Increment(const Job& job, const Mapping& mapping, std::size_t place, Tier tier, Counters& counters)
        : map(*mapping.map),
          place(place),
          size(job.operands[mapping.parameter].info->element_size),
          alignment(std::max(job.operands[mapping.parameter].info->alignment, kCacheLine)) {
      if (mapping.adder) adder.emplace(job, mapping, tier, counters);
    }

    const MeshMap& map;
    std::size_t place;
    std::int64_t size;
    std::int64_t alignment;
    /// Without it, the slots are dropped, and the members below are unused.
    std::optional<HostAdder> adder;
    std::shared_ptr<const Tiling> tiling;
    std::shared_ptr<Storage> scratch;
    std::byte* data = nullptr;
    std::byte* shared = nullptr;
  };

  /// What one thread needs.
  class Core {
   public:
    explicit Core(HostRun& run) : run_(run), memory_(run.memory_), buffers_(run.increments_.size()) {
      if (run.route_.tier == Tier::kJit) {
        compiled_.emplace(run.at_once_ ? *run.at_once_ : run.job_, *run.choice_.code, memory_);
        return;
      }
      for (const Mapping& mapping : run.mesh_.mappings) {
        const MeshMap& map = *mapping.map;
        const int* starts =
            map.arity == ir::kRagged ? map.starts.Values().data() - map.first_source : nullptr;
        rows_.push_back({memory_[mapping.parameter], map.indices.Values().data() - EntriesBefore(map),
                         map.names.Values().data() - EntriesBefore(map), starts, map.arity});
        memory_[mapping.parameter] = reinterpret_cast<std::byte*>(&rows_.back());
      }
      native_.emplace(run.job_, memory_, std::max(OrderOf(run.route_), NativeRunner::Order::kSequential));
    }

    void RunTile(std::int64_t begin, std::int64_t end, Outcome& outcome) {
      for (; begin < end && !outcome.HasFault() && !run_.progress_.IsStopped(); begin += run_.batch_)
        RunBatch(begin, std::min(begin + run_.batch_, end), outcome);
    }

   private:
    struct Buffer {
      HostBlock block;
      std::int64_t capacity = 0;
      std::byte* slots = nullptr;
    };

    void RunBatch(std::int64_t begin, std::int64_t end, Outcome& outcome) {
      for (std::size_t index = 0; index < buffers_.size(); ++index)
        PointAtSlots(run_.increments_[index], buffers_[index], begin, end);
      const ir::Box box{{begin, 0, 0}, {end, 1, 1}};
      compiled_ ? compiled_->Run(box, outcome) : native_->Run(box, outcome);
      if (outcome.HasFault()) return;
      for (std::size_t index = 0; index < buffers_.size(); ++index) {
        const Increment& one = run_.increments_[index];
        if (!one.adder || run_.at_once_) continue;
        const std::int64_t first = one.map.Begin(begin);
        one.adder->Add(one.data, one.shared, buffers_[index].slots,
                       one.tiling->places.Values().subspan(first, one.map.Begin(end) - first));
      }
      if (run_.job_.settings.progress) ++run_.batches_;
      run_.progress_.Advance(end - begin);
    }

    /// The kernel is told where the slots of the whole map would begin, and may count on that being aligned.
    /// One that adds at once uses the same slots for every row.
    void PointAtSlots(const Increment& increment, Buffer& buffer, std::int64_t begin, std::int64_t end) {
      const std::int64_t skipped =
          run_.at_once_ ? 0 : (EntriesBefore(increment.map) + increment.map.Begin(begin)) * increment.size;
      const std::int64_t bytes = (increment.map.Begin(end) - increment.map.Begin(begin)) * increment.size;
      if (bytes + increment.alignment > buffer.capacity) {
        buffer.capacity = bytes + bytes / 8 + increment.alignment;
        buffer.block = HostBlock(buffer.capacity, increment.alignment);
      }
      buffer.slots = buffer.block.Data() + skipped % increment.alignment;
      if (compiled_) {
        memory_[run_.mesh_.SlotsOf(increment.place)] = buffer.slots - skipped;
        return;
      }
      rows_[increment.place].data = buffer.slots - skipped;
      const std::string& zero = run_.mesh_.mappings[increment.place].zero;
      RepeatBytes(buffer.slots, bytes, reinterpret_cast<const std::byte*>(zero.data()), increment.size);
    }

    HostRun& run_;
    std::vector<std::byte*> memory_;
    std::vector<Buffer> buffers_;
    std::deque<detail::NativeRows> rows_;
    std::optional<CpuRunner> compiled_;
    std::optional<NativeRunner> native_;
  };

  void ChooseCode(const ir::Box& box, Counters& counters) {
    at_once_ = AddAtOnceJob(job_, mesh_);
    choice_ = route_.stops.front().choice;
    if (!at_once_) return;
    LaunchKey key = KeyOf(*at_once_, box, nullptr);
    key.flags.one_lane = true;
    try {
      choice_ = at_once_->kernel->On(nullptr).Choose(key, counters);
    } catch (const codegen::Unsupported&) {
      at_once_.reset();
    }
  }

  void AddMemoryForAdding(const Increment& increment) {
    const auto start_of = [](const IntArray& array, std::int64_t skipped) {
      return reinterpret_cast<std::byte*>(array.Values().data() - skipped);
    };
    std::array<std::byte*, ir::AddAtOnce::kCount> memory{};
    memory[ir::AddAtOnce::kData] = increment.data;
    memory[ir::AddAtOnce::kPlaces] = start_of(increment.tiling->places, EntriesBefore(increment.map));
    memory[ir::AddAtOnce::kShared] = increment.shared;
    memory[ir::AddAtOnce::kTargets] = start_of(increment.tiling->shared, 0);
    memory_.insert(memory_.end(), memory.begin(), memory.end());
  }

  void Bring(const ir::Box& box, Counters& counters) {
    Job whole = job_;
    mesh_.SetArrays(whole);
    const bool is_jit = route_.tier == Tier::kJit;
    Reaches reaches = is_jit && box.Size() < job_.domain.Size() ? ReachFinder(whole)(box)
                                                                : WholeReaches(whole, box, is_jit);
    for (const Increment& increment : increments_) {
      if (!increment.adder) continue;
      const int parameter = mesh_.mappings[increment.place].parameter;
      const ByteRange all{0, job_.operands[parameter].bytes};
      reaches[parameter] = {all, all, all};
    }
    memory_ = FetchToHost(whole, reaches, counters);
    MarkWrittenOnHost(whole, reaches);
    for (Increment& increment : increments_) {
      if (!increment.adder) continue;
      increment.data = memory_[mesh_.mappings[increment.place].parameter];
      increment.scratch = increment.map.LendScratch(increment.tiling->shared.Size() * increment.size,
                                                    increment.alignment, nullptr);
      increment.shared = increment.scratch->Fetch({}, counters);
      if (at_once_) AddMemoryForAdding(increment);
    }
  }

  const Job& job_;
  const Mesh& mesh_;
  const Route& route_;
  Progress progress_;
  const std::vector<std::int64_t> cuts_;
  /// What runs in place of the staged kernel, if the elements add their own slots.
  std::optional<Job> at_once_;
  Choice choice_;
  std::int64_t batch_ = 0;
  std::deque<Increment> increments_;
  std::vector<std::byte*> memory_;  ///< Byte 0 of each operand's whole shape.
  std::atomic<std::int64_t> batches_ = 0;
};

}  // namespace

Outcome RunOnHost(Job& job, const Mesh& mesh, const ir::Box& box, const Route& route, Counters& counters) {
  CopyOverlaps(job, route.tier == Tier::kJit, counters);
  const Staging staging(job, box, route);
  HostRun run(job, mesh, box, route, counters);
  counters.provider = route.Name();
  double seconds = 0;
  Outcome outcome;
  {
    const Timer timer(seconds, {"task", job.Name(), counters.provider, box.Size()});
    outcome = run.Run(counters);
  }
  counters.kernel_seconds += seconds;
  if (route.tier == Tier::kJit) run.GetChoice().Record(seconds, box.Size());
  ReturnForeignResults(job, counters);
  return outcome;
}

}  // namespace pbricks::runtime

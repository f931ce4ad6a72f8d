#include "runtime/graph/flow.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "pbricks/errors.hpp"
#include "runtime/graph/chunks.hpp"
#include "runtime/graph/hazards.hpp"
#include "runtime/graph/run_stage.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/footprints.hpp"
#include "runtime/job/pieces.hpp"
#include "runtime/schedule/scheduler.hpp"
#include "runtime/support/counters.hpp"
#include "runtime/support/shapes.hpp"
#include "runtime/support/workers.hpp"

namespace pbricks::runtime {
namespace {

/// The memory of links that are in use.
using Links = std::map<int, std::shared_ptr<Storage>>;

void SizeLinks(Stage& stage) {
  for (const Port& port : stage.ports) {
    Operand& operand = stage.job.operands[port.parameter];
    operand.bytes = BytesOf(operand.extents, operand.info->element_size);
  }
}

/// A link starts as zeros, unless nobody could see them.
std::shared_ptr<Storage> MakeLink(const Stage& producer, int parameter) {
  const Job& job = producer.job;
  const std::int64_t bytes = job.operands[parameter].bytes,
                     alignment = job.operands[parameter].info->alignment;
  const bool is_overwritten = job.IsLowered() && producer.box == job.Whole() &&
                              job.kernel->GetUsage().parameters[parameter].always_written &&
                              !job.kernel->GetUsage().parameters[parameter].loads;
  return std::make_shared<Storage>(
      is_overwritten ? HostBlock::Spare(bytes, alignment) : HostBlock(bytes, alignment), bytes, alignment);
}

void OpenLinks(Stage& stage, Links& links) {
  for (const Port& port : stage.ports) {
    Operand& operand = stage.job.operands[port.parameter];
    if (port.is_output && operand.bytes > 0)
      links[port.link] = port.kept ? port.kept : MakeLink(stage, port.parameter);
    operand.storage = links[port.link];
  }
}

void CloseLinks(Stage& stage, Links& links) {
  for (const Port& port : stage.ports) {
    stage.job.operands[port.parameter].storage.reset();
    if (!port.is_output) links.erase(port.link);
  }
}

/// Gives a fused stage that faulted the fault of the first part that has one. If none before the last
/// has, the fault is the last's already.
void Replay(Stage& fused, Links links, Outcome& outcome, Counters& counters) {
  for (Stage& part : std::span(fused.parts).first(fused.parts.size() - 1)) {
    SizeLinks(part);
    OpenLinks(part, links);
    RouteStage(part, counters);
    Outcome own = RunStage(part, part.box, counters);
    CloseLinks(part, links);
    if (!own.HasFault()) continue;
    outcome = std::move(own);
    return;
  }
}

/// Works in rounds. In each, every stage whose next chunk has its inputs runs that chunk.
class Flow {
 public:
  Flow(Stages& stages, Counters& counters)
      : stages_(stages), counters_(counters), live_(stages.size()), producers_(FindProducers(stages)) {
    for (Stage& stage : stages) SizeLinks(stage);
    const std::vector<std::int64_t> chunks = ChooseChunks(stages);
    for (std::size_t index = 0; index < stages.size(); ++index) {
      const Stage& stage = stages[index];
      State& state = states_.emplace_back(State{stage.box});
      if (chunks[index] < stage.box.Size()) state.cut.emplace(stage.job, stage.box, chunks[index]);
      for (const Port& port : stage.ports) {
        if (!port.is_output) states_[producers_.at(port.link)].followers.push_back(index);
      }
      candidates_.insert(candidates_.end(), index);
    }
  }

  void Run() {
    ResolveHazards();
    try {
      while (RunRound()) {
      }
    } catch (const ProviderError& error) {
      if (WritesArguments()) throw DeviceError(error.what());
      throw;
    }
    if (live_ < stages_.size() && stages_[live_].replays)
      Replay(stages_[live_], links_, states_[live_].outcome, counters_);
    for (std::size_t index = 0; index < stages_.size(); ++index)
      states_[index].outcome.Check(stages_[index].job);
    for (std::size_t index = 0; index < stages_.size(); ++index)
      states_[index].outcome.JoinTargets(stages_[index].job, counters_);
    for (std::size_t index = 0; index < stages_.size(); ++index) {
      states_[index].outcome.Conclude(stages_[index].job, counters_);
      AddCounters(counters_, states_[index].counters);
    }
  }

 private:
  struct State {
    ir::Box whole;
    std::optional<Cut> cut;
    std::int64_t chunks_done = 0;
    std::int64_t elements_done = 0;
    bool has_run = false;
    std::vector<std::size_t> readers;    ///< Earlier stages that read what it overwrites.
    std::vector<std::size_t> followers;  ///< The stages that may be waiting for it.
    Outcome outcome;
    Counters counters;

    bool IsDone() const { return chunks_done == (cut ? cut->Count() : 1); }
    ir::Box Next() const { return cut ? (*cut)[chunks_done] : whole; }
  };

  /// A stage reads a copy of what an earlier one overwrites. A later one waits for it instead.
  void ResolveHazards() {
    const Operand* copied = nullptr;
    for (const auto& [reader, parameter, writer] : FindHazards(stages_)) {
      Operand& operand = stages_[reader].job.operands[parameter];
      if (writer < reader && std::exchange(copied, &operand) != &operand)
        TakeCopy(stages_[reader].job, operand, counters_);
      if (writer <= reader) continue;
      states_[writer].readers.push_back(reader);
      states_[reader].followers.push_back(writer);
    }
  }

  bool WritesArguments() const {
    const auto is_written = [](const Operand& operand) { return operand.IsWritable() && operand.bytes > 0; };
    for (std::size_t index = 0; index < stages_.size(); ++index) {
      const Stage& stage = stages_[index];
      if (states_[index].has_run && std::ranges::count_if(stage.job.operands, is_written) >
                                        std::ranges::count(stage.ports, true, &Port::is_output)) {
        return true;
      }
    }
    return false;
  }

  bool RunRound() {
    std::vector<std::size_t> ready;
    for (const std::size_t index : std::exchange(candidates_, {})) {
      if (index < live_ && !states_[index].IsDone() && IsReady(index)) ready.push_back(index);
    }
    for (const std::size_t index : ready) {
      if (states_[index].chunks_done == 0) OpenLinks(stages_[index], links_);
    }
    RunTogether(static_cast<int>(ready.size()), [&](int turn) { RunChunk(ready[turn]); });
    for (const std::size_t index : ready) Advance(index);
    return !ready.empty();
  }

  bool IsReady(std::size_t index) const {
    const Stage& stage = stages_[index];
    const State& state = states_[index];
    const auto is_fed = [&](const Port& port) {
      const State& producer = states_[producers_.at(port.link)];
      if (port.is_output || producer.IsDone()) return true;
      if (producer.elements_done == 0 || !state.cut) return false;
      const ByteRange needed = ReachFinder(stage.job)(state.Next())[port.parameter].needed;
      return needed.end <= producer.elements_done * stage.job.operands[port.parameter].info->element_size;
    };
    return std::ranges::all_of(state.readers, [&](std::size_t reader) { return states_[reader].IsDone(); }) &&
           std::ranges::all_of(stage.ports, is_fed);
  }

  void RunChunk(std::size_t index) {
    Stage& stage = stages_[index];
    State& state = states_[index];
    if (state.cut && state.chunks_done == 0) MakeRoom(stage, state.counters);
    state.outcome.Merge(stage.job, RunStage(stage, state.Next(), state.counters));
    state.has_run = true;
  }

  /// Otherwise a device would move its part of each stream to a larger block for every chunk.
  static void MakeRoom(const Stage& stage, Counters& counters) {
    Accelerator* device = stage.route.stops.front().place->device;
    for (const Operand& operand : stage.job.operands) {
      if (device == nullptr || !operand.storage || !operand.IsData()) continue;
      const Pin pin(operand.storage);
      try {
        operand.storage->Place(*device, operand.storage->All(), {}, true, counters);
      } catch (const DriverError&) {
        // The chunks meet the same trouble, with more ways out.
      }
    }
  }

  void Advance(std::size_t index) {
    Stage& stage = stages_[index];
    State& state = states_[index];
    state.elements_done += state.Next().Size();
    ++state.chunks_done;
    candidates_.insert(index);
    candidates_.insert(state.followers.begin(), state.followers.end());
    if (state.outcome.HasFault()) {
      // The earlier stages go on, since a fault of theirs comes first.
      live_ = std::min(live_, index);
    } else if (state.IsDone()) {
      CloseLinks(stage, links_);
    }
  }

  Stages& stages_;
  Counters& counters_;
  std::vector<State> states_;
  std::size_t live_;  ///< The stages below this one have not faulted.
  std::unordered_map<int, std::size_t> producers_;
  std::set<std::size_t> candidates_;  ///< The stages that the last round may have made ready.
  Links links_;
};

}  // namespace

void RunStages(Stages& stages, Counters& counters) { Flow(stages, counters).Run(); }

}  // namespace pbricks::runtime

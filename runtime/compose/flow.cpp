#include "runtime/compose/flow.hpp"

#include <algorithm>
#include <map>

#include "pbricks/errors.hpp"
#include "runtime/compose/auto_run.hpp"
#include "runtime/compose/chunks.hpp"
#include "runtime/execute/pieces.hpp"
#include "runtime/execute/reaches.hpp"
#include "runtime/scheduler.hpp"
#include "runtime/shapes.hpp"
#include "runtime/support/report.hpp"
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

void OpenLinks(Stage& stage, Links& links) {
  for (const Port& port : stage.ports) {
    Operand& operand = stage.job.operands[port.parameter];
    if (port.is_output && operand.bytes > 0)
      links[port.link] = std::make_shared<Storage>(operand.bytes, operand.info->alignment);
    operand.storage = links[port.link];
  }
}

void CloseLinks(Stage& stage, Links& links) {
  for (const Port& port : stage.ports) {
    stage.job.operands[port.parameter].storage.reset();
    if (!port.is_output) links.erase(port.link);
  }
}

Outcome RunPiece(Stage& stage, Report& report) {
  return stage.is_auto ? RunAuto(stage.job, *stage.selection, report)
                       : RunJob(stage.job, stage.route, report);
}

/// Gives a fused stage that faulted the fault of the first part that has one. If none before the last
/// has, the fault is the last's already.
void Replay(Stage& fused, Links links, Outcome& outcome, Report& report) {
  for (Stage& part : std::span(fused.parts).first(fused.parts.size() - 1)) {
    SizeLinks(part);
    OpenLinks(part, links);
    if (!part.is_auto) part.route = ChooseRoute(part.job, *part.selection, report);
    Outcome own = RunPiece(part, report);
    CloseLinks(part, links);
    if (!own.HasFault()) continue;
    outcome = std::move(own);
    return;
  }
}

/// Works in rounds. In each, every stage whose next chunk has its inputs runs that chunk.
class Flow {
 public:
  Flow(Stages& stages, Report& report) : stages_(stages), report_(report), live_(stages.size()) {
    for (Stage& stage : stages) SizeLinks(stage);
    const std::vector<std::int64_t> chunks = ChooseChunks(stages);
    for (std::size_t index = 0; index < stages.size(); ++index) {
      const Job& job = stages[index].job;
      State& state = states_.emplace_back(State{job.box});
      if (chunks[index] < job.box.Size()) state.cut.emplace(job, job.box, chunks[index]);
    }
  }

  void Run() {
    CopyWhatEarlierStagesOverwrite();
    try {
      while (RunRound()) {
      }
    } catch (const ProviderError& error) {
      if (WritesArguments()) throw DeviceError(error.what());
      throw;
    }
    if (live_ < stages_.size() && stages_[live_].replays)
      Replay(stages_[live_], links_, states_[live_].outcome, report_);
    for (std::size_t index = 0; index < stages_.size(); ++index)
      states_[index].outcome.Check(stages_[index].job);
    for (std::size_t index = 0; index < stages_.size(); ++index)
      states_[index].outcome.JoinTargets(stages_[index].job, report_);
    for (std::size_t index = 0; index < stages_.size(); ++index) {
      states_[index].outcome.Conclude(stages_[index].job, report_);
      AddReport(report_, states_[index].report);
    }
  }

 private:
  struct State {
    ir::Box whole;
    std::optional<Cut> cut;
    std::int64_t chunks_done = 0;
    std::int64_t elements_done = 0;
    bool has_run = false;
    Outcome outcome;
    Report report;

    bool IsDone() const { return chunks_done == (cut ? cut->Count() : 1); }
    ir::Box Next() const { return cut ? (*cut)[chunks_done] : whole; }
  };

  /// A later stage that overwrites an input waits for its reader instead.
  void CopyWhatEarlierStagesOverwrite() {
    for (std::size_t reader = 1; reader < stages_.size(); ++reader) {
      for (Operand& operand : stages_[reader].job.operands) {
        const auto overwrites = [&](const Stage& writer) { return Overwrites(writer.job, operand); };
        if (std::ranges::any_of(std::span(stages_).first(reader), overwrites))
          TakeCopy(stages_[reader].job, operand, report_);
      }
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
    for (std::size_t index = 0; index < live_; ++index) {
      if (!states_[index].IsDone() && IsReady(index)) ready.push_back(index);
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
    for (std::size_t earlier = 0; earlier < index; ++earlier) {
      if (states_[earlier].IsDone()) continue;
      const auto is_overwritten = [&](const Operand& read) { return Overwrites(stage.job, read); };
      if (std::ranges::any_of(stages_[earlier].job.operands, is_overwritten)) return false;
      for (const Port& port : stage.ports) {
        if (FindPort(stages_[earlier], port.link) == nullptr) continue;
        const std::int64_t produced = states_[earlier].elements_done;
        if (produced == 0 || !states_[index].cut) return false;
        const ByteRange needed = ReachFinder(stage.job)(states_[index].Next())[port.parameter].needed;
        if (needed.end > produced * stage.job.operands[port.parameter].info->element_size) return false;
      }
    }
    return true;
  }

  void RunChunk(std::size_t index) {
    Stage& stage = stages_[index];
    State& state = states_[index];
    if (state.cut && state.chunks_done == 0) MakeRoom(stage, state.report);
    stage.job.box = state.Next();
    state.outcome.Merge(stage.job, RunPiece(stage, state.report));
    state.has_run = true;
  }

  /// Otherwise a device would move its part of each stream to a larger block for every chunk.
  static void MakeRoom(const Stage& stage, Report& report) {
    Accelerator* device = stage.route.stops.front().place->device;
    for (const Operand& operand : stage.job.operands) {
      if (device == nullptr || !operand.storage || !operand.IsData()) continue;
      const Pin pin(operand.storage);
      try {
        operand.storage->Place(*device, operand.storage->All(), {}, true, report);
      } catch (const DriverError&) {
        // The chunks meet the same trouble, with more ways out.
      }
    }
  }

  void Advance(std::size_t index) {
    Stage& stage = stages_[index];
    State& state = states_[index];
    ++state.chunks_done;
    state.elements_done += stage.job.box.Size();
    if (state.outcome.HasFault()) {
      // The earlier stages go on, since a fault of theirs comes first.
      live_ = std::min(live_, index);
    } else if (state.IsDone()) {
      CloseLinks(stage, links_);
    }
  }

  Stages& stages_;
  Report& report_;
  std::vector<State> states_;
  std::size_t live_;  ///< The stages below this one have not faulted.
  Links links_;
};

}  // namespace

void RunStages(Stages& stages, Report& report) { Flow(stages, report).Run(); }

}  // namespace pbricks::runtime

// A sweep runs twice. The dry run finds which steps have a derivative and which values those read, and meets
// any refusal. The real one then gets those values from the checkpoints.
#include "runtime/tape/tape.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "ir/builder.hpp"
#include "pbricks/gradients/gradient_error.hpp"
#include "runtime/order/handles.hpp"
#include "runtime/support/free_memory.hpp"
#include "runtime/support/shapes.hpp"
#include "runtime/tape/checkpoints.hpp"

namespace pbricks::detail {
namespace {

using tape::Data;
using tape::kNoVersion;
using tape::Ledger;
using tape::VersionId;

constinit std::atomic<std::uint64_t> tapes = 0;

/// The inner tape's results would be constants to the outer one.
void RefuseInsideTape(const char* call) {
  if (Ledger::recording != nullptr)
    throw GradientError(call + std::string(" was called during a Tape::Record; a tape cannot record a tape"));
}

class RecordingScope {
 public:
  explicit RecordingScope(tape::Recorder& recorder) : ledger_(recorder.GetLedger()) {
    runtime::Listener::current = &recorder;
    ledger_.SetRecording(true);
  }
  RecordingScope(const RecordingScope&) = delete;
  RecordingScope& operator=(const RecordingScope&) = delete;
  ~RecordingScope() {
    ledger_.SetRecording(false);
    runtime::Listener::current = nullptr;
  }

 private:
  Ledger& ledger_;
};

std::int64_t LimitOf(std::uint64_t memory_limit) {
  return memory_limit > 0 ? static_cast<std::int64_t>(std::min<std::uint64_t>(memory_limit, INT64_MAX))
                          : runtime::FreeHostMemory() / 2;
}

/// By version: the last step that reads or writes it.
std::vector<int> FindLastUses(const tape::Steps& steps, VersionId count) {
  std::vector<int> last_uses(count, -1);
  for (int step = 0; step < std::ssize(steps); ++step) {
    for (const tape::VersionIds* ids : {&steps[step]->reads, &steps[step]->writes}) {
      for (const VersionId id : *ids) last_uses[id] = step;
    }
  }
  return last_uses;
}

}  // namespace

TapeState::TapeState(std::uint64_t memory_limit)
    : number_(++tapes), recorder_(LimitOf(memory_limit)), ledger_(recorder_.GetLedger()) {}

VariableId TapeState::Watch(const StreamRef& stream) {
  if (phase_ != Phase::kWatching) throw GradientError("Tape::Watch must come before Tape::Record");
  Watched watched{runtime::ExtentsOf(stream.shape), &tape::RequireFloats(stream, "Tape::Watch")};
  if (stream.stream != nullptr) Retain(stream.stream);
  watched.stream = Handle(stream.stream);
  if (stream.piece != nullptr) watched.piece = stream.piece->weak_from_this();
  watched_.push_back(std::move(watched));
  return {number_, std::ssize(watched_) - 1};
}

void TapeState::StartVersions() {
  const auto lock = ledger_.Lock();
  for (const Watched& watched : watched_) {
    const Counted* stream = watched.stream.Get();
    const auto watches =
        std::ranges::count(watched_, stream, [](const Watched& other) { return other.stream.Get(); });
    if (watched.shape.Size() > 0 && (stream != nullptr ? stream->count <= watches : watched.piece.expired()))
      throw GradientError(
          "a watched stream was destroyed or assigned to before Tape::Record; watch it afterwards");
  }
  for (Watched& watched : watched_) {
    if (watched.shape.Size() == 0) continue;
    const Handle stream = std::move(watched.stream);
    watched.version = ledger_.Current(stream.Get() != nullptr ? Data{stream.Get()->storage}
                                                              : Data::Borrowing(watched.piece.lock().get()));
    ledger_[watched.version].active = watched.floats;
  }
}

void TapeState::Record(Callback body) {
  RefuseInsideTape("Tape::Record");
  if (phase_ != Phase::kWatching)
    throw GradientError("Tape::Record may be called once for each tape; make a new one");
  StartVersions();
  phase_ = Phase::kUnfinished;
  const RecordingScope scope(recorder_);
  body.call(body.function);
  phase_ = Phase::kRecorded;
}

void TapeState::RequireRecording(const char* call) {
  RefuseInsideTape(call);
  if (phase_ == Phase::kWatching) throw GradientError(call + std::string(" must come after Tape::Record"));
  if (phase_ != Phase::kRecorded)
    throw GradientError(call + std::string(": the body of Tape::Record did not return"));
  if (recorder_.HasFailed()) throw GradientError(call + std::string(": a launch failed during Tape::Record"));
}

const TapeState::Watched& TapeState::Find(VariableId variable) const {
  if (variable.tape != number_) throw GradientError("the Variable does not come from this tape's Watch");
  return watched_[variable.index];
}

VersionId TapeState::FindActive(const StreamRef& output, const char* call) {
  const tape::Layout& floats = tape::RequireFloats(output, call);
  if (output.shape.Size() == 0) return kNoVersion;
  const std::optional<VersionId> id = ledger_.Find(tape::DataOf(output));
  const bool is_passive = !id || ledger_[*id].active == nullptr;
  if (is_passive && recorder_.HasEmptyLaunch()) return kNoVersion;
  if (is_passive || ledger_[*id].is_stale) {
    throw GradientError(
        call +
        std::string(": the output is not active: no recorded arithmetic leads to it from a watched stream"));
  }
  if (!tape::Layout::Includes(&floats, ledger_[*id].active))
    throw GradientError(
        call + std::string(": a kernel copied an active number into the output's bytes of another type"));
  return *id;
}

std::vector<Data> TapeState::Differentiate(bool is_reverse, VersionId from, const Data& start,
                                           const std::vector<bool>& keeps, Swept& swept) {
  const tape::Steps& steps = recorder_.GetSteps();
  const auto count = static_cast<int>(steps.size());
  const std::vector<int> last_uses = FindLastUses(steps, ledger_.Count());
  const auto begin = [&](tape::Workshop& workshop) {
    tape::Sweep sweep(is_reverse, ledger_, workshop);
    if (from == kNoVersion) return sweep;
    const Data numbers = workshop.Zeros(ledger_[from].form);
    workshop.Add(numbers, start, *ledger_[from].active);
    sweep.Add(from, numbers);
    return sweep;
  };

  tape::Workshop dry = tape::Workshop::Dry();
  tape::Sweep rehearsal = begin(dry);
  std::vector<tape::VersionIds> needs(count);
  for (int turn = 0; turn < count; ++turn) {
    const int step = is_reverse ? count - 1 - turn : turn;
    steps[step]->Differentiate(rehearsal);
    needs[step] = rehearsal.TakeNeeds();
  }

  tape::Workshop& workshop = ledger_.GetWorkshop();
  workshop.Finish();
  tape::Sweep sweep = begin(workshop);
  try {
    swept.counts.replays = VisitWithValues(steps, needs, is_reverse, ledger_, [&](int step) {
      steps[step]->Differentiate(sweep);
      for (const tape::VersionIds* ids : {&steps[step]->reads, &steps[step]->writes}) {
        for (const VersionId id : *ids) {
          if (!is_reverse && last_uses[id] == step && !keeps[id]) sweep.Drop(id);
        }
      }
    });
    swept.counters = workshop.Finish();
  } catch (const GradientError&) {
    throw;
  } catch (const Error&) {
    // A replay may have left anything.
    while (!ledger_.Spare().empty()) ledger_.Release(*ledger_.Spare().begin());
    throw;
  }
  swept.counts.peak_bytes = ledger_.PeakBytes();
  return std::move(sweep).TakeAll();
}

TapeState::Swept TapeState::Backward(const StreamRef& output, const StreamRef* seed) {
  RequireRecording("Tape::Backward");
  const auto lock = ledger_.Lock();
  const Ledger::Quiet quiet(&ledger_);
  if (seed != nullptr) tape::RequireShape(*seed, runtime::ExtentsOf(output.shape), "the seed");
  const tape::Layout& floats = tape::RequireFloats(output, "Tape::Backward");
  if (seed == nullptr && (output.shape.Size() != 1 || floats.numbers.size() != 1)) {
    throw ArgumentError("the loss has the shape " + runtime::Spell(runtime::ExtentsOf(output.shape)) +
                        " and " + std::to_string(floats.numbers.size()) +
                        " numbers in each element; pass one number, or a seed too");
  }
  const VersionId from = FindActive(output, "Tape::Backward");
  Data start = seed != nullptr ? tape::DataOf(*seed) : Data::Make(tape::DataOf(output).GetForm());
  if (seed == nullptr) {
    const auto [offset, type] = floats.numbers[0];
    const ir::Bits one = ir::Identity(ir::Combiner::kMul, type);
    std::vector<std::byte> element(floats.element_size);
    std::memcpy(&element[offset], &one, ir::ByteWidth(type));
    ledger_.GetWorkshop().Fill(start, element);
  }
  Swept swept;
  gradients_ = Differentiate(true, from, start, {}, swept);
  return swept;
}

TapeState::Swept TapeState::Forward(VariableId variable, const StreamRef& direction) {
  RequireRecording("Tape::Forward");
  const auto lock = ledger_.Lock();
  const Ledger::Quiet quiet(&ledger_);
  const Watched& watched = Find(variable);
  tape::RequireShape(direction, watched.shape, "the direction");
  Swept swept;
  tangents_ = Differentiate(false, watched.version, tape::DataOf(direction), ledger_.FindCurrent(), swept);
  return swept;
}

void TapeState::Export(const Data& derivative, VersionId version, const StreamRef& to) {
  if (!derivative) return;
  ledger_.GetWorkshop().Add(tape::DataOf(to), derivative, *ledger_[version].active);
  ledger_.GetWorkshop().Finish();
}

void TapeState::AddGradient(VariableId variable, const StreamRef& to) {
  const auto lock = ledger_.Lock();
  const Ledger::Quiet quiet(&ledger_);
  const VersionId version = Find(variable).version;
  if (!gradients_) throw GradientError("Tape::Gradient must come after Tape::Backward");
  if (version != kNoVersion) Export((*gradients_)[version], version, to);
}

void TapeState::AddTangent(const StreamRef& output, const StreamRef& to) {
  const auto lock = ledger_.Lock();
  const Ledger::Quiet quiet(&ledger_);
  if (!tangents_) throw GradientError("Tape::Tangent must come after Tape::Forward");
  const VersionId version = FindActive(output, "Tape::Tangent");
  if (version != kNoVersion) Export((*tangents_)[version], version, to);
}

}  // namespace pbricks::detail

// The library's side of <pbricks/gradients.hpp>.
#include "pbricks/gradients/gradient_error.hpp"
#include "runtime/api/convert.hpp"
#include "runtime/order/handles.hpp"
#include "runtime/tape/algorithm_steps.hpp"
#include "runtime/tape/custom_step.hpp"
#include "runtime/tape/fixed_point.hpp"
#include "runtime/tape/loan.hpp"
#include "runtime/tape/probe.hpp"
#include "runtime/tape/tape.hpp"

namespace pbricks::detail {
namespace {

using runtime::AtBoundary;

TapeState& StateOf(TapeState* state) {
  if (state == nullptr) throw GradientError("the Tape was moved from");
  return *state;
}

SweepCounts Delivered(const TapeState::Swept& swept, PlainReport* report) {
  runtime::Deliver(swept.counters, report);
  return swept.counts;
}

}  // namespace

TapeState* abi2::CreateTape(std::uint64_t memory_limit) {
  return AtBoundary([&] { return new TapeState(memory_limit); });
}

void abi2::DestroyTape(TapeState* state) noexcept { delete state; }

VariableId abi2::WatchStream(TapeState* state, const StreamRef& stream) {
  return AtBoundary([&] { return StateOf(state).Watch(stream); });
}

void abi2::RecordOnTape(TapeState* state, Callback body) {
  AtBoundary([&] { StateOf(state).Record(body); });
}

SweepCounts abi2::SweepBackward(TapeState* state, const StreamRef& output, const StreamRef* seed,
                                PlainReport* report) {
  return AtBoundary([&] { return Delivered(StateOf(state).Backward(output, seed), report); });
}

SweepCounts abi2::SweepForward(TapeState* state, VariableId variable, const StreamRef& direction,
                               PlainReport* report) {
  return AtBoundary([&] { return Delivered(StateOf(state).Forward(variable, direction), report); });
}

void abi2::AddGradient(TapeState* state, VariableId variable, const StreamRef& to) {
  AtBoundary([&] { StateOf(state).AddGradient(variable, to); });
}

void abi2::AddTangent(TapeState* state, const StreamRef& output, const StreamRef& to) {
  AtBoundary([&] { StateOf(state).AddTangent(output, to); });
}

void abi2::CopyDetached(const StreamRef& to, const StreamRef& from) {
  AtBoundary([&] {
    const tape::Data source = tape::DataOf(from);
    if (!source) return;
    if (tape::Recorder* recorder = tape::Recorder::Current())
      return recorder->Copy(tape::DataOf(to), source, true);
    // It may be called within WithDerivative.
    const tape::Ledger::Quiet quiet(tape::Ledger::recording);
    tape::Workshop().Copy(tape::DataOf(to), source);
  });
}

void abi2::RunWithDerivative(const CustomDerivative& custom) {
  AtBoundary([&] { tape::RunCustom(custom); });
}

void abi2::Lend(Loan* loan, std::int32_t index, const StreamRef& stream) { loan->Lend(index, stream); }

void abi2::TakeBack(Loan* loan, std::int32_t index, const StreamRef& stream) {
  AtBoundary([&] { loan->TakeBack(index, stream); });
}

bool abi2::IsRecorded() { return tape::Recorder::Current() != nullptr; }

void abi2::RecordLinear(const LinearAlgorithm& algorithm) {
  AtBoundary([&] {
    RecordAlgorithm(*tape::Recorder::Current(), algorithm, runtime::SettingsOf(*algorithm.options),
                    runtime::SelectionOf(*algorithm.options));
  });
}

void abi2::RequirePassive(const char* algorithm, Counted* stream, Piece* piece) {
  tape::Ledger& ledger = tape::Recorder::Current()->GetLedger();
  const auto lock = ledger.Lock();
  const auto version =
      ledger.Find(stream != nullptr ? tape::Data{stream->storage} : tape::Data::Borrowing(piece));
  if (!version || ledger[*version].active == nullptr) return;
  throw GradientError(algorithm + std::string(" has no derivative, and was given an active stream; give it a "
                                              "copy from Detach, or use WithDerivative"));
}

int abi2::IterateToFixedPoint(const StreamRef* iterates, Callback advance, double tolerance, int most) {
  return AtBoundary([&] { return tape::Iterate(iterates, advance, tolerance, most); });
}

double abi2::MoveAlongProbe(const StreamRef& to, const StreamRef& origin, const StreamRef& gradient,
                            int number, int steps) {
  return AtBoundary([&] { return tape::Probe(to, origin, gradient, number, steps); });
}

}  // namespace pbricks::detail

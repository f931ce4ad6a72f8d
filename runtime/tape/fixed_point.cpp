// The derivative of an iteration that has converged, by Christianson's two-phase method. Each step is
// recorded and then forgotten, but for the last. Near the fixed point all steps have that one's derivative,
// so it is applied again and again until its own iterates settle. What is left of them then belongs to the
// starting values: nothing if the step contracts, and the share of boundary values that it only copies.
//
// A step may also copy a number that earlier steps have changed, as one does that skips converged cells. The
// derivative of that change is then lost with those steps. It shows as a remainder on a number that has
// moved since the start, and is refused.
#include "runtime/tape/fixed_point.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "ir/derivatives/elementwise.hpp"
#include "pbricks/gradients/gradient_error.hpp"
#include "runtime/support/shapes.hpp"
#include "runtime/tape/recorder.hpp"
#include "runtime/tape/stream_ref.hpp"

namespace pbricks::runtime::tape {
namespace {

struct Rule {
  double tolerance;
  int most;
};

[[noreturn]] void RefuseUnsettled(const char* what, int most) {
  throw GradientError(what + (" has not converged after " + std::to_string(most)) +
                      " steps; allow more, raise the tolerance, or make the step contract");
}

class FixedPointStep : public Step {
 public:
  /// The kept step goes from `begin` to `end`. The iteration started from `entry`, and `moved` is 1
  /// in the numbers that it has changed.
  FixedPointStep(Steps steps, VersionId entry, VersionId begin, VersionId end, VersionId moved, Rule rule)
      : steps_(std::move(steps)), entry_(entry), begin_(begin), end_(end), moved_(moved), rule_(rule) {
    reads.insert(reads.end(), {entry, moved});
    for (const std::unique_ptr<Step>& step : steps_) {
      std::ranges::copy(step->reads, std::back_inserter(reads));
      std::ranges::copy(step->writes, std::back_inserter(writes));
    }
  }

  void Differentiate(Sweep& sweep) const override { sweep.IsReverse() ? Reverse(sweep) : Forward(sweep); }

 private:
  /// `scale` is the largest number so far. A dry sweep is done once both iterates exist.
  bool HasSettled(Sweep& sweep, const Data& now, const Data& before, double& scale) const {
    if (!now || !before || sweep.IsDry()) return !now || before;
    const Layout& layout = *sweep.GetLedger()[end_].active;
    const auto [change, largest] = sweep.GetWorkshop().Compare(before, now, layout);
    scale = sweep.IsReverse() ? std::max(scale, largest) : largest;
    return change <= std::max(rule_.tolerance, 4 * layout.Epsilon()) * scale;
  }

  /// A step that contracts leaves about one tolerance for each step that it needed.
  double AllowedRemainder(const Sweep& sweep, int count) const {
    const double tolerance = std::max(rule_.tolerance, 4 * sweep.GetLedger()[end_].active->Epsilon());
    return std::min((count + 1) * tolerance, std::sqrt(tolerance));
  }

  double LargestMoved(Sweep& sweep, const Data& derivative) const {
    if (!derivative) return 0;
    const Data moved = sweep.Value(moved_);
    if (sweep.IsDry()) return 0;
    Workshop& workshop = sweep.GetWorkshop();
    const Layout& layout = *sweep.GetLedger()[end_].active;
    const Data masked = workshop.Clone(derivative);
    workshop.Join(ad::Multiplication, masked, moved, layout);
    const double largest = workshop.Compare(masked, masked, layout).largest;
    workshop.Recycle(masked);
    return largest;
  }

  /// Tangents do not show the remainder, so a reverse sweep from the numbers that moved looks for it.
  void RequireNoRemainder(Sweep& sweep) const {
    Sweep probe(true, sweep.GetLedger(), sweep.GetWorkshop());
    probe.Add(end_, sweep.GetWorkshop().Clone(sweep.Value(moved_)));
    Reverse(probe);
    for (const VersionId id : probe.TakeNeeds()) sweep.Value(id);
  }

  void Reverse(Sweep& sweep) const {
    Workshop& workshop = sweep.GetWorkshop();
    double scale = 0;
    double moved_scale = LargestMoved(sweep, sweep.Peek(end_));
    bool is_stuck = false;
    for (int count = 0; count <= rule_.most; ++count) {
      const Data before = workshop.Clone(sweep.Peek(end_));
      for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) (*step)->Differentiate(sweep);
      Data now = sweep.Take(begin_);
      const double remainder = LargestMoved(sweep, now);
      moved_scale = std::max(moved_scale, remainder);
      bool has_settled = HasSettled(sweep, now, before, scale);
      is_stuck = has_settled && remainder > AllowedRemainder(sweep, count) * moved_scale;
      has_settled &= !is_stuck;
      workshop.Recycle(before);
      sweep.Add(has_settled ? entry_ : end_, std::move(now));
      if (has_settled) return;
    }
    if (is_stuck) {
      throw GradientError(
          "the result of FixedPoint depends on steps before the last, as it does if a step conserves a "
          "total, leaves a scale free, skips converged cells or keeps a minimum; make each step contract "
          "to a single answer, or write the loop out, so that the tape records all its steps");
    }
    RefuseUnsettled("the derivative of FixedPoint", rule_.most);
  }

  void Forward(Sweep& sweep) const {
    if (sweep.GetLedger()[end_].active != nullptr) RequireNoRemainder(sweep);
    sweep.Add(begin_, sweep.GetWorkshop().Clone(sweep.Peek(entry_)));
    double scale = 0;
    for (int count = 0; count <= rule_.most; ++count) {
      for (const std::unique_ptr<Step>& step : steps_) step->Differentiate(sweep);
      if (HasSettled(sweep, sweep.Peek(end_), sweep.Peek(begin_), scale)) return sweep.Drop(begin_);
      sweep.Drop(begin_);
      Data now = sweep.Take(end_);
      for (const VersionId id : writes) sweep.Drop(id);
      sweep.Add(begin_, std::move(now));
    }
    RefuseUnsettled("the derivative of FixedPoint", rule_.most);
  }

  Steps steps_;
  VersionId entry_;
  VersionId begin_;
  VersionId end_;
  VersionId moved_;
  Rule rule_;
};

/// Records an iteration so that only its last step is kept, with all the values that the step reads.
class LastStep {
 public:
  LastStep(Recorder& recorder, const Data& x) : recorder_(recorder), ledger_(recorder.GetLedger()) {
    const auto lock = ledger_.Lock();
    entry_ = recorder.VersionToRead(x);
    const Ledger::Quiet quiet(&ledger_);
    start_ = ledger_.GetWorkshop().Clone(x);
    first_step_ = recorder.GetSteps().size();
    first_version_ = ledger_.Count();
    recorder.AddPins(1);
  }
  LastStep(const LastStep&) = delete;
  LastStep& operator=(const LastStep&) = delete;
  ~LastStep() {
    recorder_.AddPins(-1);
    // The steps on the tape do not lead to what `x` holds.
    if (!is_closed_) recorder_.NoteFailure();
  }

  void Begin(const Data& x) {
    const auto lock = ledger_.Lock();
    const Ledger::Quiet quiet(&ledger_);
    recorder_.GetSteps().resize(first_step_);
    ledger_.Forget(std::exchange(first_version_, ledger_.Count()));
    begin_ = ledger_.Add(x.GetForm(), ledger_[ledger_.Current(x)].active, -1);
    ledger_.Overwrite(x, begin_, false);
  }

  /// False if the step made more of `x` active than it found so, and thus lacks a part of the derivative.
  bool IsComplete(const Data& x) {
    const auto lock = ledger_.Lock();
    return Layout::Includes(ledger_[begin_].active, ledger_[ledger_.Current(x)].active);
  }

  void Close(const Data& x, const Layout& floats, Rule rule) {
    const auto lock = ledger_.Lock();
    const Ledger::Quiet quiet(&ledger_);
    const VersionId moved = ledger_.Add(x.GetForm(), nullptr, -1);
    if (ledger_[ledger_.Current(x)].active != nullptr) {
      ledger_.GetWorkshop().Join(ad::Inequality, start_, x, floats);
      ledger_.Save(moved, [this] { return start_; });
    }
    Steps& steps = recorder_.GetSteps();
    Steps kept(std::move_iterator(steps.begin() + static_cast<std::ptrdiff_t>(first_step_)),
               std::move_iterator(steps.end()));
    steps.resize(first_step_);
    steps.push_back(
        std::make_unique<FixedPointStep>(std::move(kept), entry_, begin_, ledger_.Current(x), moved, rule));
    is_closed_ = true;
  }

 private:
  Recorder& recorder_;
  Ledger& ledger_;
  Data start_;
  std::size_t first_step_ = 0;
  VersionId entry_ = kNoVersion;
  VersionId first_version_ = 0;
  VersionId begin_ = kNoVersion;
  bool is_closed_ = false;
};

}  // namespace

int Iterate(const detail::StreamRef* iterates, detail::Callback advance, double tolerance, int most) {
  if (std::isnan(tolerance) || tolerance < 0 || most < 1)
    throw ArgumentError("FixedPoint needs a tolerance of at least 0, and at least one step");
  const Layout& floats = RequireFloats(iterates[0], "FixedPoint");
  const ir::Extents shape = ExtentsOf(iterates[0].shape);
  if (shape.Size() == 0) return 0;
  Recorder* recorder = Recorder::Current();
  std::optional<LastStep> last;
  if (recorder != nullptr) last.emplace(*recorder, DataOf(iterates[0]));
  Workshop own;
  const auto has_settled = [&] {
    const Ledger::Quiet quiet(Ledger::recording);
    const auto [change, largest] = own.Compare(DataOf(iterates[0]), DataOf(iterates[1]), floats);
    return change <= tolerance * largest && std::isfinite(change);
  };
  const auto step = [&] {
    if (last) last->Begin(DataOf(iterates[0]));
    advance.call(advance.function);
    RequireShape(iterates[0], shape, "the stream that FixedPoint's step leaves in `next`");
  };
  for (int count = 1; count <= most; ++count) {
    step();
    if (!has_settled()) continue;
    for (; last && !last->IsComplete(DataOf(iterates[0])); ++count) {
      if (count > most + std::ssize(floats.numbers)) RefuseUnsettled("the activity in FixedPoint", most);
      step();
    }
    if (last) last->Close(DataOf(iterates[0]), floats, {tolerance, most});
    return count;
  }
  RefuseUnsettled("FixedPoint", most);
}

}  // namespace pbricks::runtime::tape

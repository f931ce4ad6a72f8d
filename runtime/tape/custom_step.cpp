#include "runtime/tape/custom_step.hpp"

#include <algorithm>
#include <utility>

#include "pbricks/gradients/gradient_error.hpp"
#include "runtime/support/shapes.hpp"
#include "runtime/tape/loan.hpp"
#include "runtime/tape/recorder.hpp"

namespace pbricks::runtime::tape {
namespace {

using Streams = std::span<const detail::StreamRef>;

class CustomStep : public Step {
 public:
  CustomStep(const detail::CustomDerivative& custom, std::vector<VersionId> inputs,
             std::vector<VersionId> outputs)
      : kept_(custom.keep(custom.backward), custom.destroy),
        call_(custom.call),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)) {
    for (const detail::StreamRef& input : Streams(custom.streams, custom.inputs))
      input_shapes_.push_back(ExtentsOf(input.shape));
    const auto exists = [](VersionId id) { return id != kNoVersion; };
    std::ranges::copy_if(inputs_, std::back_inserter(reads), exists);
    std::ranges::copy_if(outputs_, std::back_inserter(writes), exists);
  }

  void Differentiate(Sweep& sweep) const override {
    if (std::ranges::none_of(sweep.IsReverse() ? writes : reads,
                             [&](VersionId id) { return static_cast<bool>(sweep.Peek(id)); }))
      return;
    if (!sweep.IsReverse())
      throw GradientError(
          "Tape::Forward cannot pass through WithDerivative, which has only a reverse rule; use "
          "Tape::Backward");
    detail::Loan loan{.shapes = input_shapes_};
    for (const auto* ids : {&inputs_, &outputs_}) {
      for (const VersionId id : *ids) loan.given.push_back(sweep.Value(id));
    }
    for (const VersionId id : outputs_) loan.given.push_back(sweep.Take(id));
    if (!sweep.IsDry()) {
      const Ledger::Quiet heard(nullptr);
      call_(kept_.get(), &loan);
    }
    Workshop& workshop = sweep.GetWorkshop();
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      const VersionId id = inputs_[index];
      if (id == kNoVersion || sweep.GetLedger()[id].active == nullptr) continue;
      sweep.Add(id, sweep.IsDry() ? workshop.Blank({}) : workshop.Clone(loan.taken_back[index]));
    }
  }

 private:
  std::unique_ptr<void, void (*)(void*)> kept_;
  void (*call_)(void*, detail::Loan*);
  /// With kNoVersion for a stream without elements.
  std::vector<VersionId> inputs_;
  std::vector<VersionId> outputs_;
  std::vector<ir::Extents> input_shapes_;
};

Ledger::Permits PermitsOf(Streams inputs, Streams outputs) {
  Ledger::Permits permits;
  for (const detail::StreamRef& input : inputs) {
    if (const Data data = DataOf(input)) permits.reads.insert(&data.GetGuards());
  }
  for (const detail::StreamRef& output : outputs) {
    const Data data = DataOf(output);
    if (data &&
        (permits.reads.contains(&data.GetGuards()) || !permits.writes.insert(&data.GetGuards()).second))
      throw ArgumentError(
          "WithDerivative: an output is listed twice, or as an input too; give it a stream of its own");
  }
  return permits;
}

/// While it lives, launches are not recorded, and only the permitted active streams may be used.
class Unrecorded {
 public:
  Unrecorded(Ledger& ledger, const Ledger::Permits& permits) : ledger_(ledger) { Permit(&permits); }
  Unrecorded(const Unrecorded&) = delete;
  Unrecorded& operator=(const Unrecorded&) = delete;
  ~Unrecorded() { Permit(nullptr); }

 private:
  void Permit(const Ledger::Permits* permits) {
    const auto lock = ledger_.Lock();
    ledger_.Permit(permits);
  }

  Ledger& ledger_;
  const Ledger::Quiet heard_{nullptr};
};

void Record(Recorder& recorder, const detail::CustomDerivative& custom, const Ledger::Permits& permits) {
  const Streams inputs(custom.streams, custom.inputs);
  const Streams outputs(custom.streams + custom.inputs, custom.outputs);
  Ledger& ledger = recorder.GetLedger();
  auto lock = ledger.Lock();
  std::vector<VersionId> read;
  for (const detail::StreamRef& input : inputs)
    read.push_back(DataOf(input) ? recorder.VersionToRead(DataOf(input)) : kNoVersion);
  const bool is_active = std::ranges::any_of(
      read, [&](VersionId id) { return id != kNoVersion && ledger[id].active != nullptr; });
  std::vector<const Layout*> floats;
  for (const detail::StreamRef& output : outputs)
    floats.push_back(is_active ? FloatsOf(output, "WithDerivative") : nullptr);
  for (const VersionId id : read) {
    if (id != kNoVersion) ledger[id].is_needed |= is_active;
  }
  lock.unlock();
  {
    const Unrecorded unrecorded(ledger, permits);
    custom.forward.call(custom.forward.function);
  }
  lock.lock();
  const Ledger::Quiet quiet(&ledger);
  std::vector<VersionId> written;
  for (const detail::StreamRef& output : outputs) {
    const Data data = DataOf(output);
    written.push_back(data ? ledger.Add(data.GetForm(), floats[written.size()], -1) : kNoVersion);
    if (!data) continue;
    ledger.Overwrite(data, written.back(), false);
    ledger[written.back()].is_needed = is_active;
  }
  if (is_active)
    recorder.GetSteps().push_back(std::make_unique<CustomStep>(custom, std::move(read), std::move(written)));
}

}  // namespace

void RunCustom(const detail::CustomDerivative& custom) {
  const Streams streams(custom.streams, custom.inputs + custom.outputs);
  const Ledger::Permits permits = PermitsOf(streams.first(custom.inputs), streams.last(custom.outputs));
  Recorder* recorder = Recorder::Current();
  recorder != nullptr ? Record(*recorder, custom, permits) : custom.forward.call(custom.forward.function);
}

}  // namespace pbricks::runtime::tape

#include "runtime/tape/launch_step.hpp"

#include <algorithm>
#include <utility>

#include "runtime/tape/passes.hpp"

namespace pbricks::runtime::tape {
namespace {

using AllData = codegen::SmallVector<PassData, 8>;

class LaunchStep : public Step {
 public:
  LaunchStep(Stage stage, std::vector<Versions> versions, Casts casts)
      : stage_(std::move(stage)), versions_(std::move(versions)), casts_(std::move(casts)) {
    for (Cast& cast : casts_) cast.is_on_cluster = stage_.ranks.transport != nullptr;
    for (const auto [read, written] : versions_) {
      if (read != kNoVersion) reads.push_back(read);
      if (written != kNoVersion) writes.push_back(written);
    }
  }

  void Differentiate(Sweep& sweep) const override {
    const auto has_derivative = [&](VersionId id) { return static_cast<bool>(sweep.Peek(id)); };
    const auto is_active = [&](VersionId id) { return sweep.GetLedger()[id].active != nullptr; };
    if (std::ranges::none_of(writes, is_active)) return;
    if (std::ranges::none_of(sweep.IsReverse() ? writes : reads, has_derivative)) return;
    sweep.IsReverse() ? Reverse(sweep) : Forward(sweep);
  }

  void Replay(Ledger& ledger, std::span<const Data> outputs) const override {
    Stage stage = stage_;
    stage.job.kernel = ReplayOf(*stage.job.kernel);
    for (int parameter = 0; parameter < std::ssize(versions_); ++parameter) {
      const auto [read, written] = versions_[parameter];
      Data data = read != kNoVersion ? ledger[read].data : Data();
      if (written != kNoVersion) {
        if (data) ledger.GetWorkshop().Copy(outputs.front(), data);
        data = outputs.front();
        outputs = outputs.subspan(1);
      }
      if (data) Attach(stage, parameter, data);
    }
    ledger.GetWorkshop().Launch(std::move(stage));
  }

 private:
  const Form& FormOf(const Sweep& sweep, std::size_t parameter) const {
    const auto [read, written] = versions_[parameter];
    return sweep.GetLedger()[read != kNoVersion ? read : written].form;
  }

  bool HasData(std::size_t parameter) const {
    return versions_[parameter].read != kNoVersion || versions_[parameter].written != kNoVersion;
  }

  void Run(Sweep& sweep, const Derived& derived, AllData& data) const {
    Workshop& workshop = sweep.GetWorkshop();
    workshop.WorkBeside(stage_);
    for (std::size_t parameter = 0; parameter < data.size(); ++parameter) {
      if (derived.needs[parameter]) data[parameter].value = sweep.Value(versions_[parameter].read);
      const ad::Effort effort = derived.plan.efforts[parameter];
      if (effort == ad::Effort::kNone || data[parameter].wanted || !HasData(parameter)) continue;
      const Form& form = FormOf(sweep, parameter);
      data[parameter].wanted = effort == ad::Effort::kWrites ? workshop.Blank(form) : workshop.Zeros(form);
    }
    RunPasses(stage_, derived, {data.data(), data.size()}, workshop);
  }

  void Forward(Sweep& sweep) const {
    Casts casts = casts_;
    AllData data(versions_.size());
    for (std::size_t parameter = 0; parameter < data.size(); ++parameter) {
      data[parameter].given = sweep.Peek(versions_[parameter].read);
      if (!data[parameter].given) casts[parameter].active = nullptr;
    }
    const Derived& derived = Derive(stage_.job, false, casts);
    for (std::size_t parameter = 0; parameter < data.size(); ++parameter) {
      if (derived.plan.efforts[parameter] == ad::Effort::kContinues)
        data[parameter].wanted = sweep.GetWorkshop().Clone(data[parameter].given);
    }
    Run(sweep, derived, data);
    for (std::size_t parameter = 0; parameter < data.size(); ++parameter)
      sweep.Add(versions_[parameter].written, std::move(data[parameter].wanted));
  }

  /// A version that is read twice has its derivative taken by the first parameter, so the second gets its
  /// own.
  void Reverse(Sweep& sweep) const {
    Casts casts = casts_;
    AllData data(versions_.size());
    for (std::size_t parameter = 0; parameter < data.size(); ++parameter) {
      data[parameter].given = sweep.Take(versions_[parameter].written);
      data[parameter].wanted = sweep.Take(versions_[parameter].read);
      casts[parameter].is_seeded = static_cast<bool>(data[parameter].given);
      casts[parameter].is_fresh = casts[parameter].active != nullptr && !data[parameter].wanted;
    }
    const Derived& derived = Derive(stage_.job, true, casts);
    const auto continues = [&](std::size_t parameter) {
      return derived.plan.efforts[parameter] == ad::Effort::kContinues;
    };
    for (std::size_t parameter = 0; parameter < data.size(); ++parameter) {
      if (continues(parameter))
        sweep.Add(versions_[parameter].read, std::exchange(data[parameter].wanted, data[parameter].given));
    }
    Run(sweep, derived, data);
    for (std::size_t parameter = 0; parameter < data.size(); ++parameter) {
      sweep.Add(versions_[parameter].read, std::move(data[parameter].wanted));
      if (!continues(parameter)) sweep.GetWorkshop().Recycle(std::move(data[parameter].given));
    }
  }

  Stage stage_;
  std::vector<Versions> versions_;
  Casts casts_;
};

}  // namespace

std::unique_ptr<Step> MakeLaunchStep(Stage stage, std::vector<Versions> versions, Casts casts) {
  return std::make_unique<LaunchStep>(std::move(stage), std::move(versions), std::move(casts));
}

}  // namespace pbricks::runtime::tape

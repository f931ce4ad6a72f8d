#include "runtime/tape/step.hpp"

#include <stdexcept>

namespace pbricks::runtime::tape {
namespace {

class FillStep : public Step {
 public:
  FillStep(VersionId to, std::span<const std::byte> pattern) : pattern_(pattern.begin(), pattern.end()) {
    writes.push_back(to);
  }

  void Differentiate(Sweep& /*sweep*/) const override {}
  void Replay(Ledger& ledger, std::span<const Data> outputs) const override {
    ledger.GetWorkshop().Fill(outputs[0], pattern_);
  }

 private:
  std::vector<std::byte> pattern_;
};

class CopyStep : public Step {
 public:
  CopyStep(VersionId to, VersionId from) {
    reads.push_back(from);
    writes.push_back(to);
  }

  void Differentiate(Sweep& sweep) const override {
    if (sweep.IsReverse()) return sweep.Add(reads[0], sweep.Take(writes[0]));
    if (sweep.GetLedger()[writes[0]].active != nullptr)
      sweep.Add(writes[0], sweep.GetWorkshop().Clone(sweep.Peek(reads[0])));
  }

  void Replay(Ledger& ledger, std::span<const Data> outputs) const override {
    ledger.GetWorkshop().Copy(outputs[0], ledger[reads[0]].data);
  }
};

}  // namespace

Data Sweep::Value(VersionId id) {
  if (id == kNoVersion) return {};
  if (IsDry()) {
    needs_.push_back(id);
    return workshop_.Blank({});
  }
  if (!ledger_[id].data) throw std::logic_error("a derivative reads a value that the tape has not restored");
  return ledger_[id].data;
}

void Sweep::Add(VersionId id, Data derivative) {
  if (!derivative) return;
  const Layout* active = id == kNoVersion ? nullptr : ledger_[id].active;
  if (active != nullptr && !derivatives_[id]) {
    derivatives_[id] = std::move(derivative);
    return;
  }
  if (active != nullptr) workshop_.Add(derivatives_[id], derivative, *active);
  workshop_.Recycle(std::move(derivative));
}

std::unique_ptr<Step> MakeFillStep(VersionId to, std::span<const std::byte> pattern) {
  return std::make_unique<FillStep>(to, pattern);
}

std::unique_ptr<Step> MakeCopyStep(VersionId to, VersionId from) {
  return std::make_unique<CopyStep>(to, from);
}

}  // namespace pbricks::runtime::tape

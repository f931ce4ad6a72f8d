// What a tape records, and what it tells a step to differentiate it.
#pragma once

#include <memory>

#include "runtime/tape/ledger.hpp"

namespace pbricks::runtime::tape {

/// The derivatives of versions, in one direction. A dry sweep only finds which values it would read.
class Sweep {
 public:
  Sweep(bool is_reverse, Ledger& ledger, Workshop& workshop)
      : is_reverse_(is_reverse), ledger_(ledger), workshop_(workshop), derivatives_(ledger.Count()) {}

  bool IsReverse() const { return is_reverse_; }
  bool IsDry() const { return workshop_.IsDry(); }
  Ledger& GetLedger() const { return ledger_; }
  Workshop& GetWorkshop() const { return workshop_; }

  /// Null for kNoVersion.
  Data Value(VersionId id);
  /// The versions whose values were asked for since the last call.
  VersionIds TakeNeeds() { return std::exchange(needs_, {}); }

  /// Null stands for zeros.
  const Data& Peek(VersionId id) const { return id == kNoVersion ? none_ : derivatives_[id]; }
  Data Take(VersionId id) { return id == kNoVersion ? Data() : std::exchange(derivatives_[id], {}); }
  /// Takes over `derivative`, and adds it to the version's if that is active.
  void Add(VersionId id, Data derivative);
  void Drop(VersionId id) { workshop_.Recycle(Take(id)); }

  std::vector<Data> TakeAll() && { return std::move(derivatives_); }

 private:
  bool is_reverse_;
  Ledger& ledger_;
  Workshop& workshop_;
  std::vector<Data> derivatives_;
  Data none_;
  VersionIds needs_;
};

class Step {
 public:
  Step() = default;
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  virtual ~Step() = default;

  /// Forwards, gives the derivatives of `writes`. In reverse, takes those, and adds to the ones of `reads`.
  virtual void Differentiate(Sweep& sweep) const = 0;
  /// Only for a step that is a version's producer: makes `writes` again from `reads`, in `outputs`.
  virtual void Replay(Ledger& /*ledger*/, std::span<const Data> /*outputs*/) const {}

  VersionIds reads;
  VersionIds writes;
};

using Steps = std::vector<std::unique_ptr<Step>>;

std::unique_ptr<Step> MakeFillStep(VersionId to, std::span<const std::byte> pattern);
std::unique_ptr<Step> MakeCopyStep(VersionId to, VersionId from);

}  // namespace pbricks::runtime::tape

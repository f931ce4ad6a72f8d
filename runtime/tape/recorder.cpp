#include "runtime/tape/recorder.hpp"

#include <array>
#include <cstring>
#include <string>
#include <utility>

#include "pbricks/gradients/gradient_error.hpp"
#include "runtime/cluster/agreement.hpp"
#include "runtime/tape/recorded_launch.hpp"

namespace pbricks::runtime::tape {

std::unique_ptr<Recorded> Recorder::Hear(Stages& stages) { return RecordLaunch(*this, stages); }

void Recorder::Fill(const Data& stream, std::span<const std::byte> pattern) {
  const auto lock = ledger_->Lock();
  const Ledger::Quiet quiet(ledger_.get());
  const VersionId next = ledger_->Add(stream.GetForm(), nullptr, NextProducer());
  steps_.push_back(MakeFillStep(next, pattern));
  ledger_->GetWorkshop().Fill(ledger_->Overwrite(stream, next, true), pattern);
  ledger_->SettleExchanges(false);
}

void Recorder::Copy(const Data& to, const Data& from, bool is_detached) {
  Ledger& ledger = *ledger_;
  const auto lock = ledger.Lock();
  const Ledger::Quiet quiet(&ledger);
  const VersionId source = is_detached ? ledger.Current(from) : VersionToRead(from);
  const VersionId next =
      ledger.Add(to.GetForm(), is_detached ? nullptr : ledger[source].active, NextProducer());
  ledger[source].is_read |= !ledger[next].IsRoot();
  steps_.push_back(MakeCopyStep(next, source));
  ledger.GetWorkshop().Copy(ledger.Overwrite(to, next, true), from);
  ledger.SettleExchanges(false);
}

VersionId Recorder::VersionToRead(const Data& stream) {
  const bool is_new = !ledger_->Find(stream);
  const VersionId id = ledger_->Current(stream);
  // Zeros can be made again, so a loop that makes new streams leaves no roots.
  if (is_new && stream.storage && stream.storage->IsUntouched()) {
    (*ledger_)[id].producer = NextProducer();
    steps_.push_back(MakeFillStep(id, std::array{std::byte{0}}));
  }
  if (!(*ledger_)[id].is_stale) return id;
  throw GradientError(
      "a step of FixedPoint passes active data on to the next in a stream other than `next`; make "
      "that stream within the step, Fill it first, or make it a part of `x`");
}

VersionId Recorder::VersionOfRange(const Operand& range) {
  Ledger& ledger = *ledger_;
  const std::byte* bytes = range.host != nullptr ? range.host : Workshop::Read({range.storage});
  if (const auto known = ranges_.find(bytes); known != ranges_.end()) {
    const Version& version = ledger[known->second];
    if (version.is_held && version.form.bytes == range.bytes &&
        std::memcmp(Workshop::Read(version.data), bytes, range.bytes) == 0)
      return known->second;
  }
  const VersionId id = ranges_[bytes] = ledger.Add({range.bytes, range.info->alignment}, nullptr, -1);
  ledger.Save(id, [&] {
    Data copy = Data::Make(ledger[id].form);
    Counters ignored;
    copy.storage->MarkWritten(nullptr, copy.storage->All());
    CopyBytes(copy.storage->Fetch({}, ignored), bytes, range.bytes);
    return copy;
  });
  return id;
}

void Recorder::AgreeOnLimit(detail::Transport& transport) {
  if (std::exchange(has_agreed_, true)) return;
  for (const std::string& limit :
       Agreement(transport).Meet("starts to record", std::to_string(ledger_->Limit())))
    ledger_->LowerLimit(std::stoll(limit));
}

void Recorder::NoteStarted(std::shared_ptr<Operation> operation) {
  if (operation) started_.push_back(std::move(operation));
}

bool Recorder::HasFailed() {
  for (const std::shared_ptr<Operation>& operation : std::exchange(started_, {})) {
    operation->Finish();
    has_failed_ |= operation->HasFailed();
  }
  return has_failed_;
}

}  // namespace pbricks::runtime::tape

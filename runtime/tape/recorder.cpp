#include "runtime/tape/recorder.hpp"

#include <array>
#include <string>
#include <utility>

#include "pbricks/gradients/gradient_error.hpp"
#include "runtime/cluster/agreement.hpp"
#include "runtime/memory/readable.hpp"
#include "runtime/tape/recorded_launch.hpp"

namespace pbricks::runtime::tape {

std::unique_ptr<Recorded> Recorder::Hear(Stages& stages) { return RecordLaunch(*this, stages); }

void Recorder::Fill(const Data& stream, std::span<const std::byte> pattern) {
  const auto lock = ledger_->Lock();
  const Ledger::Quiet quiet(ledger_.get());
  const VersionId next = ledger_->Add(stream.GetForm(), nullptr, NextProducer());
  steps_.push_back(MakeFillStep(next, pattern));
  ledger_->GetWorkshop().Fill(ledger_->Overwrite(stream, next, true), pattern);
  ledger_->EndLaunch(false);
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
  ledger.EndLaunch(false);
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
  const Form form{range.bytes, range.info->alignment};
  const Data copy = Data::Make(form);
  Counters ignored;
  copy.storage->MarkWritten(nullptr, copy.storage->All());
  std::byte* bytes = copy.storage->Fetch({}, ignored);
  if (range.storage) {
    CopyBytes(bytes, Workshop::Read({range.storage}), range.bytes);
  } else if (range.captured == Captured::kHull) {
    CopyReadable(bytes, Shifted({0, range.bytes}, AddressOf(range.host)));
  } else {
    CopyBytes(bytes, range.host, range.bytes);
  }
  const auto [known, is_new] = ranges_.try_emplace(
      ir::Hash({reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(range.bytes)}));
  if (!is_new && (*ledger_)[known->second].is_saved && (*ledger_)[known->second].form.Suits(form))
    return known->second;
  known->second = ledger_->Add(form, nullptr, -1);
  ledger_->Save(known->second, [&] { return Data(copy); });
  return known->second;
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

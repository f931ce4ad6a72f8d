// A version costs nothing while the program's stream holds it. Just before it would be lost, it is saved if
// a derivative reads it, or if it is a root that a replay may read. Where the write replaces every byte,
// the tape takes the memory and gives the stream other memory; otherwise it takes a copy. At the limit the
// oldest versions go first, since the reversal starts from the newest.
#include "runtime/tape/ledger.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "pbricks/gradients/gradient_error.hpp"
#include "runtime/memory/readable.hpp"
#include "runtime/order/handles.hpp"
#include "runtime/order/touches.hpp"

namespace pbricks::runtime::tape {
namespace {

constinit thread_local const Ledger::Quiet* innermost_quiet = nullptr;

/// Where the program can see the data on a device, or on the host if that is null.
ByteRange AddressesOf(const Data& data, const Accelerator* device) {
  const void* first = nullptr;
  const std::int64_t bytes = Length(data.piece ? data.piece->window.Range() : data.storage->All());
  if (device == nullptr && bytes > 0) {
    first =
        data.piece ? data.piece->window.At(data.piece->window.Range().begin) : data.storage->OwnHostMemory();
  } else if (data.storage) {
    const Pin pin(data.storage);
    if (const std::shared_ptr<Replica> replica = data.storage->Find(device, {}))
      first = replica->block->SharedAddress();
  }
  return Shifted({0, first != nullptr ? bytes : 0}, AddressOf(first));
}

}  // namespace

Ledger::Quiet::Quiet(const Ledger* ledger) : ledger_(ledger), outer_(std::exchange(innermost_quiet, this)) {}

Ledger::Quiet::~Quiet() { innermost_quiet = outer_; }

VersionId Ledger::Add(Form form, const Layout* active, int producer) {
  versions_.push_back({std::move(form), active, producer});
  return Count() - 1;
}

std::optional<VersionId> Ledger::Find(const Data& stream) const {
  const auto found = stream ? current_.find(&stream.GetGuards()) : current_.end();
  return found != current_.end() && found->second != kNoVersion ? std::optional(found->second) : std::nullopt;
}

void Ledger::Track(const Data& stream, VersionId id) {
  if (current_.insert_or_assign(&stream.GetGuards(), id).second) stream.GetGuards().Add(weak_from_this());
  versions_[id].data = stream;
}

VersionId Ledger::Current(const Data& stream) {
  if (const std::optional<VersionId> known = Find(stream)) return *known;
  Track(stream, Add(stream.GetForm(), nullptr, -1));
  return Count() - 1;
}

std::vector<bool> Ledger::FindCurrent() const {
  std::vector<bool> is_current(versions_.size());
  for (const auto& [stream, id] : current_) {
    if (id != kNoVersion) is_current[id] = true;
  }
  return is_current;
}

bool Ledger::LiesInActiveStream(const Operand& range) const {
  const void* first = range.foreign != nullptr ? range.foreign
                      : range.storage          ? range.storage->OwnHostMemory()
                                               : range.host;
  const ByteRange bytes = Shifted({0, range.bytes}, AddressOf(first));
  return std::ranges::any_of(std::views::values(current_), [&](VersionId id) {
    if (id == kNoVersion || versions_[id].active == nullptr || !versions_[id].data) return false;
    const ByteRange own =
        AddressesOf(versions_[id].data, range.foreign != nullptr ? range.storage->Home() : nullptr);
    return own.begin < bytes.end && bytes.begin < own.end;
  });
}

bool Ledger::IsWanted(VersionId id) const {
  const Version& version = versions_[id];
  return version.is_needed || (version.is_read && version.IsRoot());
}

void Ledger::Hold(VersionId id, Data data) {
  Version& version = versions_[id];
  version.data = std::move(data);
  version.is_held = true;
  held_bytes_ += version.form.bytes;
  peak_bytes_ = std::max(peak_bytes_, held_bytes_);
  if (!version.IsRoot()) spare_.insert(id);
}

void Ledger::Release(VersionId id) {
  Version& version = versions_[id];
  if (!std::exchange(version.is_held, false)) return;
  held_bytes_ -= version.form.bytes;
  spare_.erase(id);
  const auto is_in_use = [&](const Exchange& exchange) {
    return &exchange.before.GetGuards() == &version.data.GetGuards();
  };
  if (std::ranges::none_of(exchanges_, is_in_use)) workshop_.Recycle(version.data);
  version.data = {};
}

void Ledger::Save(VersionId id, const std::function<Data()>& make) {
  Version& version = versions_[id];
  version.is_saved = true;
  (version.IsRoot() ? root_bytes_ : wished_bytes_) += version.form.bytes;
  most_root_bytes_ = std::max(most_root_bytes_, root_bytes_);
  has_overflowed_ |= root_bytes_ > limit_;
  if (has_overflowed_ || (!version.IsRoot() && root_bytes_ + version.form.bytes > limit_)) return;
  while (Room() < version.form.bytes && !spare_.empty()) Release(*spare_.begin());
  Hold(id, make());
}

void Ledger::Forget(VersionId first) {
  for (VersionId id = first; id < Count(); ++id) {
    Version& version = versions_[id];
    if (std::exchange(version.is_saved, false)) root_bytes_ -= version.form.bytes;
    Release(id);
    version.is_read = version.is_needed = false;
    version.is_stale = version.active != nullptr;
  }
}

void Ledger::Lose(VersionId id, const std::function<Data()>& rescue) {
  if (!is_recording_) {
    // What the program held at the end does not count against the limit.
    versions_[id].data = IsWanted(id) ? rescue() : Data();
    return;
  }
  if (IsWanted(id)) Save(id, rescue);
  if (!versions_[id].is_held) versions_[id].data = {};
}

bool Ledger::MayExchange(const Data& stream) const {
  return (stream.piece || stream.storage->stream != nullptr) && !stream.GetGuards().HasAnyBut(this);
}

std::pair<Data, Data> Ledger::Swap(const Data& stream, const Data& own) {
  if (stream.piece) {
    std::swap(stream.piece->window, own.piece->window);
    return {stream, own};
  }
  own.storage->stream = std::exchange(stream.storage->stream, nullptr);
  own.storage->stream->storage = own.storage;
  stream.GetGuards().Remove(this);
  current_.erase(&stream.GetGuards());
  return {own, stream};
}

Data Ledger::Overwrite(const Data& stream, VersionId next, bool may_exchange) {
  Data now = stream;
  if (const std::optional<VersionId> old = Find(stream)) {
    // Other threads may be using a passive stream, and so its handle.
    const bool is_active = versions_[*old].active != nullptr || versions_[next].active != nullptr;
    Lose(*old, [&] {
      if (!may_exchange || !is_active || !MayExchange(stream)) return workshop_.Clone(stream);
      auto [changed, kept] = Swap(stream, workshop_.Blank(versions_[*old].form));
      now = changed;
      exchanges_.push_back({changed, kept});
      return kept;
    });
  }
  Track(now, next);
  return now;
}

Data Ledger::BeforeExchange(const Data& stream) const {
  const auto exchange = std::ranges::find(exchanges_, &stream.GetGuards(),
                                          [](const Exchange& one) { return &one.now.GetGuards(); });
  return exchange != exchanges_.end() ? exchange->before : stream;
}

void Ledger::EndLaunch(bool has_failed) {
  entrusted_.clear();
  ForgetTouches();
  for (const Exchange& exchange : std::exchange(exchanges_, {})) {
    if (has_failed) Swap(exchange.now, exchange.before);
  }
  if (!has_failed) return;
  // The recording is of no more use, and may name memory that is the program's again.
  has_overflowed_ = true;
  for (Version& version : versions_) version = {};
  for (auto& [stream, id] : current_) id = kNoVersion;
  spare_.clear();
}

void Ledger::SetRecording(bool is_recording) {
  recording = is_recording ? this : nullptr;
  is_recording_ = is_recording;
  ForgetTouches();
}

void Ledger::Permit(const Permits* permits) {
  permits_ = permits;
  ForgetTouches();
}

void Ledger::RefuseUnrecorded(const Guards& stream, Event event) const {
  if (recording != this) {
    throw GradientError(
        "another thread, or a kernel that fell back to native code, uses an active stream during "
        "Tape::Record, which records only compiled launches from its own thread; make it one of those, or "
        "use a copy from Detach");
  }
  if (permits_ == nullptr) {
    throw GradientError(
        "an active stream is used where the tape cannot follow, as by Read, Edit, [] or iteration "
        "on the host during Tape::Record, or by a kernel that fell back to native code; use a copy from "
        "Detach, or compute in a compiled kernel or WithDerivative");
  }
  if (event != Event::kRead && permits_->reads.contains(&stream)) {
    throw GradientError(
        "WithDerivative may not change an input, and [] on a stream that is not const counts as a change; "
        "read it through Read or std::as_const");
  }
  if (!(event == Event::kRead ? permits_->reads : permits_->writes).contains(&stream)) {
    throw GradientError(std::string("WithDerivative ") + (event == Event::kRead ? "reads" : "changes") +
                        " an active stream that is not among its " +
                        (event == Event::kRead ? "inputs" : "outputs") +
                        "; list it, or use a copy from Detach");
  }
}

void Ledger::Notice(const Guards& stream, Event event) {
  if (event == Event::kRead && !is_recording_) return;
  for (const Quiet* quiet = innermost_quiet; quiet != nullptr && quiet->ledger_ != nullptr;
       quiet = quiet->outer_) {
    if (quiet->ledger_ == this && event != Event::kDrop) return;
  }
  const auto lock = Lock();
  const auto found = current_.find(&stream);
  if (found == current_.end() || (event != Event::kDrop && std::ranges::count(entrusted_, &stream) > 0))
    return;
  const VersionId id = found->second;
  if (event == Event::kDrop) current_.erase(found);
  if (id == kNoVersion) return;
  if (event != Event::kDrop && is_recording_ && versions_[id].active != nullptr)
    RefuseUnrecorded(stream, event);
  const Data data = versions_[id].data;
  if (event == Event::kRead || !data || &data.GetGuards() != &stream) return;
  const Quiet quiet(this);
  if (event == Event::kWrite) {
    Lose(id, [&] { return workshop_.Clone(data); });
    if (!is_recording_) return;
    current_.erase(&stream);
    return data.GetGuards().Remove(this);
  }
  data.GetGuards().Remove(this);
  Lose(id, [&] { return data.piece ? Swap(data, Data::Hollow(versions_[id].form)).second : data; });
}

}  // namespace pbricks::runtime::tape

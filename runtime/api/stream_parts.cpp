// The library's side of a Stream's elements, ranges and leases.
#include "pbricks/stream.hpp"
#include "runtime/api/convert.hpp"
#include "runtime/devices/selection.hpp"
#include "runtime/order/handles.hpp"
#include "runtime/order/residents.hpp"
#include "runtime/order/touches.hpp"
#include "runtime/support/log.hpp"
#include "runtime/support/process.hpp"

namespace pbricks::detail {

using runtime::AtBoundary;
using runtime::Storage;

class LeaseState {
 public:
  LeaseState(std::shared_ptr<Storage> storage, bool for_writing)
      : storage_(storage), pin_(std::move(storage)), for_writing_(for_writing) {}

  void* Place(runtime::Accelerator* device) {
    runtime::Counters ignored;
    if (device == nullptr) return BringHome(*storage_, storage_->All(), for_writing_, ignored);
    runtime::Operation::AwaitUsers(*storage_, for_writing_);
    replica_ = storage_->Place(*device, storage_->All(), storage_->All(), true, ignored);
    void* address = replica_->block->SharedAddress();
    if (address == nullptr)
      throw ProviderError("only cuda, hip and cpu can lend memory, since that of " + device->Name() +
                          " belongs to its context");
    NoteChange();
    return address;
  }

  void NoteChange() {
    runtime::ForgetTouches();
    if (for_writing_) storage_->MarkWritten(replica_.get(), storage_->All());
  }

 private:
  std::shared_ptr<Storage> storage_;
  runtime::Pin pin_;
  std::shared_ptr<runtime::Replica> replica_;
  bool for_writing_;
};

void* abi2::TouchStream(Counted* stream, std::int64_t offset, std::int64_t size, bool for_writing) {
  return AtBoundary([&] { return Touch(*stream->storage, {offset, offset + size}, for_writing) + offset; });
}

void* abi2::VisitStream(Counted* stream, std::int64_t first, std::int64_t count, std::int64_t total,
                        bool for_writing) {
  if (first < 0 || count < 0 || first > total - count) {
    throw ArgumentError(std::to_string(count) + " elements from index " + std::to_string(first) +
                        " are not all within a stream of " + std::to_string(total));
  }
  if (stream == nullptr) return nullptr;
  return AtBoundary([&] {
    Storage& storage = *stream->storage;
    const std::int64_t size = storage.All().end / total;
    runtime::Counters ignored;
    return BringHome(storage, {first * size, (first + count) * size}, for_writing, ignored);
  });
}

LeaseState* abi2::BeginLease(Counted* stream, Text device, bool for_writing, void** address) {
  return AtBoundary([&]() -> LeaseState* {
    if (runtime::InForkedChild())
      throw ProviderError("a forked child cannot borrow a stream; Read or Edit it");
    const runtime::Selection& selection = runtime::Selection::Named(runtime::ViewOf(device));
    if (!selection.Absence().empty())
      throw ProviderError("a stream cannot be borrowed, since " + selection.Absence());
    if (selection.Places().size() > 1)
      throw ArgumentError("a stream is borrowed on one device, as in 'cuda:0'");
    if (stream == nullptr) return nullptr;
    auto lease = std::make_unique<LeaseState>(stream->storage, for_writing);
    try {
      *address = lease->Place(selection.Places().empty() ? nullptr : selection.Places().front().device);
    } catch (const runtime::DriverError& error) {
      throw ProviderError("a stream cannot be brought to '" + selection.Name() + "': " + error.what());
    }
    return lease.release();
  });
}

void abi2::EndLease(LeaseState* lease) noexcept try {
  const std::unique_ptr<LeaseState> last(lease);
  // The host may have taken a copy meanwhile.
  if (last) last->NoteChange();
} catch (const std::exception& error) {
  Log(runtime::LogLevel::kWarn, std::string("the end of a lease went unrecorded: ") + error.what());
}

}  // namespace pbricks::detail

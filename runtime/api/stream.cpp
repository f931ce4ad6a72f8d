// The library's side of Stream.
#include "pbricks/stream.hpp"

#include "runtime/order/copies.hpp"
#include "runtime/order/handles.hpp"
#include "runtime/order/touches.hpp"
#include "runtime/support/shapes.hpp"
#include "runtime/tape/recorder.hpp"

namespace pbricks::detail {
namespace {

using runtime::AtBoundary;
using runtime::Operation;
using runtime::Storage;
using runtime::tape::Recorder;

std::byte* BringToHost(Counted* stream, bool for_writing) {
  if (stream == nullptr) return nullptr;
  return AtBoundary([&] {
    Storage& storage = *stream->storage;
    Operation::AwaitUsers(storage, for_writing);
    runtime::Counters ignored;
    std::byte* host = storage.Fetch(storage.All(), ignored);
    if (for_writing) storage.MarkWritten(nullptr, storage.All());
    return host;
  });
}

}  // namespace

void Retain(Counted* object) noexcept { ++object->count; }

void Release(Counted* object) noexcept try {
  if (--object->count > 0) return;
  const std::unique_ptr<Counted> last(object);
  if (last->storage) Operation::Abandon(*last->storage);
} catch (const std::bad_alloc&) {
  // The memory goes with the next wait for its device.
}

Counted* CreateStream(const Shape& shape, std::size_t element_size, std::size_t alignment,
                      const void* values) {
  const std::int64_t bytes =
      runtime::BytesOf(runtime::ExtentsOf(shape), static_cast<std::int64_t>(element_size));
  if (bytes == 0) return nullptr;
  // The new storage may have the address of one that has ended.
  runtime::ForgetTouches();
  return AtBoundary([&] {
    auto stream = std::make_unique<Counted>(std::make_shared<Storage>(bytes, alignment));
    if (values != nullptr) {
      runtime::CopyBytes(BringToHost(stream.get(), true), static_cast<const std::byte*>(values), bytes);
    }
    return stream.release();
  });
}

const void* ReadStream(Counted* stream) { return BringToHost(stream, false); }

void* EditStream(Counted* stream) { return BringToHost(stream, true); }

void FillStream(Counted* stream, const void* value, std::size_t size) {
  if (stream == nullptr) return;
  AtBoundary([&] {
    const std::span pattern(static_cast<const std::byte*>(value), size);
    if (Recorder* recorder = Recorder::Current()) return recorder->Fill({stream->storage}, pattern);
    auto work = runtime::MakeFill(stream->storage, pattern);
    Operation::Enter({{stream->storage.get(), true}})->Submit(std::move(work), {});
  });
}

void CopyStream(Counted* to, const Shape& to_shape, Counted* from, const Shape& from_shape) {
  if (to_shape != from_shape) {
    throw ArgumentError("cannot copy a stream of shape " + runtime::Spell(runtime::ExtentsOf(from_shape)) +
                        " to one of shape " + runtime::Spell(runtime::ExtentsOf(to_shape)));
  }
  if (to == from) return;
  AtBoundary([&] {
    if (Recorder* recorder = Recorder::Current())
      return recorder->Copy({to->storage}, {from->storage}, false);
    auto work = runtime::MakeCopy(to->storage, from->storage);
    Operation::Enter({{to->storage.get(), true}, {from->storage.get(), false}})->Submit(std::move(work), {});
  });
}

}  // namespace pbricks::detail

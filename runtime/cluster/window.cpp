#include "runtime/cluster/window.hpp"

namespace pbricks::runtime {

Window::Window(ByteRange range, std::int64_t alignment) {
  if (range.Empty()) return;
  const std::int64_t boundary = std::max(alignment, kPieceAlignment);
  range_ = {range.begin / boundary * boundary, range.end};
  storage_ = std::make_shared<Storage>(Length(range_), alignment);
}

std::byte* Window::At(std::int64_t byte) const {
  Counters ignored;
  return (storage_ ? storage_->Fetch({}, ignored) : host_) + (byte - range_.begin);
}

std::byte* Window::Fetch(ByteRange range, Counters& counters) const {
  if (range.Empty()) return nullptr;
  if (storage_) storage_->Fetch(Local(range), counters);
  return At(range.begin);
}

std::byte* Window::Claim(ByteRange range) const {
  if (range.Empty()) return nullptr;
  if (storage_) storage_->MarkWritten(nullptr, Local(range));
  return At(range.begin);
}

void Window::CopyFrom(const Window& from, ByteRange range, Counters& counters) const {
  if (range.Empty() || TryCopyOnDevice(from, range, counters)) return;
  const std::byte* source = from.Fetch(range, counters);
  CopyBytes(Claim(range), source, Length(range));
}

bool Window::TryCopyOnDevice(const Window& from, ByteRange range, Counters& counters) const {
  if (!storage_ || !from.storage_) return false;
  const Pin source_pin(from.storage_);
  const Pin target_pin(storage_);
  const std::shared_ptr<Replica> source = from.storage_->Find(nullptr, from.Local(range));
  if (!source || !source->device.Trouble().empty()) return false;
  try {
    const std::shared_ptr<Replica> target =
        storage_->Place(source->device, storage_->All(), {}, true, counters);
    const QueueLease queue = source->device.Lease();
    queue->Commands().Copy(*target->block, Local(range).begin, *source->block, from.Local(range).begin,
                           Length(range));
    queue->Wait();
    storage_->MarkWritten(target.get(), Local(range));
    return true;
  } catch (const DriverError&) {
    return false;
  }
}

void Window::Fill(const void* value, std::int64_t size, ByteRange range) const {
  if (range.Empty()) return;
  const auto* pattern = static_cast<const std::byte*>(value);
  const Pin pin(storage_);
  // Devices fill with patterns of up to a word; the window starts at a multiple of that.
  const std::shared_ptr<Replica> replica = 4 % size == 0 ? storage_->Find(nullptr, Local(range)) : nullptr;
  try {
    if (replica) {
      const QueueLease queue = replica->device.Lease();
      queue->Commands().Fill(*replica->block, Local(range).begin, Length(range),
                             {pattern, static_cast<std::size_t>(size)});
      queue->Wait();
      return storage_->MarkWritten(replica.get(), Local(range));
    }
  } catch (const DriverError&) {
    // The host can still do it.
  }
  RepeatBytes(Claim(range), Length(range), pattern, size);
}

void Window::Reserve(Accelerator& device, Counters& counters) const {
  if (!storage_) return;
  const Pin pin(storage_);
  try {
    storage_->Place(device, storage_->All(), {}, true, counters);
  } catch (const DriverError&) {
    // The scheduler meets the same trouble, and can cut the data to fit.
  }
}

void Window::Attach(Operand& operand, std::int64_t first) const {
  operand = {operand.kind, operand.info,         operand.extents, host_,
             storage_,     range_.begin - first, Length(range_)};
}

}  // namespace pbricks::runtime

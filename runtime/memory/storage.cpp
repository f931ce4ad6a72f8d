#include "runtime/memory/storage.hpp"

#include <array>
#include <chrono>
#include <thread>
#include <utility>

#include "pbricks/errors.hpp"
#include "runtime/support/log.hpp"
#include "runtime/support/process.hpp"

namespace pbricks::runtime {

void Replica::Vacate() {
  if (const auto storage = storage_.lock()) storage->Evict(*this);
}

Storage::Storage(std::int64_t bytes, std::int64_t alignment)
    : Storage(HostBlock(bytes, alignment), bytes, alignment) {}

Storage::Storage(HostBlock spare, std::int64_t bytes, std::int64_t alignment)
    : bytes_(bytes), alignment_(alignment), host_(std::move(spare)), all_zero_(true) {
  host_valid_.Add(All());
}

Storage::Storage(std::span<std::byte> host) : bytes_(std::ssize(host)), alignment_(1), lent_(host.data()) {
  host_valid_.Add(All());
}

Storage::Storage(Accelerator& home, void* pointer, std::int64_t bytes, std::int64_t alignment)
    : bytes_(bytes), alignment_(alignment), home_(&home) {
  DeviceBlock block(home.Driver().Borrow(pointer, bytes).release());
  replicas_.push_back(std::make_shared<Replica>(home, std::move(block), All()));
  replicas_.back()->valid_.Add(All());
}

std::unique_lock<std::mutex> Storage::Lock() {
  if (!InForkedChild()) return std::unique_lock(mutex_);
  // A thread of the parent may have held it, and that thread is not here to let go.
  std::unique_lock lock(mutex_, std::defer_lock);
  for (int milliseconds = 0; !lock.try_lock(); ++milliseconds) {
    if (milliseconds == 500)
      throw DeviceError("the stream was being moved when the process forked; wait for its launches first");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return lock;
}

std::byte* Storage::Host() {
  if (lent_ != nullptr) return lent_;
  if (host_.Data() == nullptr) host_ = HostBlock(bytes_, alignment_);
  return host_.Data();
}

std::byte* Storage::Fetch(ByteRange needed, Counters& counters) {
  const auto lock = Lock();
  FetchLocked(needed, counters);
  return Host();
}

void Storage::FetchLocked(ByteRange needed, Counters& counters) {
  if (host_valid_.Contains(needed)) return;
  if (InForkedChild()) {
    throw DeviceError("the stream's data is on a device of the parent process; Read it before forking");
  }
  std::string failure;
  for (const std::shared_ptr<Replica>& replica : replicas_) {
    try {
      Save(*replica, needed, counters);
    } catch (const DriverError& error) {
      replica->device.NoteFailure();
      failure = replica->device.Name() + ", which failed: " + error.what();
    }
  }
  if (!host_valid_.Contains(needed)) throw DeviceError("the stream's data is only on " + failure);
}

void Storage::Save(Replica& replica, ByteRange range, Counters& counters) {
  for (const ByteRange gap : host_valid_.Missing(range)) {
    for (const ByteRange part : replica.valid_.Within(gap)) {
      replica.device.Download(Host() + part.begin, *replica.block, part.begin - replica.held.begin,
                              Length(part), counters);
      host_valid_.Add(part);
    }
  }
}

std::shared_ptr<Replica> Storage::Place(Accelerator& device, ByteRange held, ByteRange needed, bool may_grow,
                                        Counters& counters) {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(replicas_, [&](const auto& one) { return &one->device == &device; });
  std::shared_ptr<Replica> replica = found != replicas_.end() ? *found : nullptr;
  if (!replica || !Covers(replica->held, held)) {
    const ByteRange grown = replica ? Hull(held, replica->held) : held;
    const bool grows =
        may_grow && std::cmp_less_equal(Length(grown), device.Description().largest_allocation);
    replica = Replace(replica, device, AlignedDown(grows ? grown : held), counters);
  }
  device.Touch(*replica);
  for (const ByteRange gap : replica->valid_.Missing(needed)) {
    const std::int64_t offset = gap.begin - replica->held.begin;
    if (all_zero_) {
      static constexpr std::array<std::byte, 1> kZero{};
      const QueueLease queue = device.Lease();
      queue->Commands().Fill(*replica->block, offset, Length(gap), kZero);
      queue->Wait();
    } else {
      FetchLocked(gap, counters);
      device.Upload(*replica->block, offset, Host() + gap.begin, Length(gap), counters);
    }
    replica->valid_.Add(gap);
  }
  return replica;
}

std::shared_ptr<Replica> Storage::Replace(const std::shared_ptr<Replica>& old, Accelerator& device,
                                          ByteRange held, Counters& counters) {
  auto fresh = std::make_shared<Replica>(device, device.Allocate(Length(held)), held);
  fresh->storage_ = weak_from_this();
  if (old) {
    Save(*old, {0, held.begin}, counters);
    Save(*old, {held.end, bytes_}, counters);
    const QueueLease queue = device.Lease();
    for (const ByteRange part : old->valid_.Within(held)) {
      queue->Commands().Copy(*fresh->block, part.begin - held.begin, *old->block,
                             part.begin - old->held.begin, Length(part));
      fresh->valid_.Add(part);
    }
    queue->Wait();
  }
  device.Admit(fresh);
  replicas_.push_back(fresh);
  std::erase(replicas_, old);
  return fresh;
}

std::shared_ptr<Replica> Storage::Find(const Accelerator* device, ByteRange needed) {
  if (InForkedChild()) return nullptr;
  const std::scoped_lock lock(mutex_);
  for (const std::shared_ptr<Replica>& replica : replicas_) {
    if ((device == nullptr || device == &replica->device) && replica->held == All() &&
        replica->valid_.Contains(needed)) {
      replica->device.Touch(*replica);
      return replica;
    }
  }
  return nullptr;
}

std::int64_t Storage::BytesOn(const Accelerator* device) {
  const std::scoped_lock lock(mutex_);
  if (device == nullptr) return host_valid_.Size();
  const auto found = std::ranges::find_if(replicas_, [&](const auto& one) { return &one->device == device; });
  return found != replicas_.end() ? (*found)->valid_.Size() : 0;
}

bool Storage::IsUntouched() {
  const std::scoped_lock lock(users.mutex, mutex_);
  return all_zero_ && !users.writer;
}

bool Storage::IsOnlyOnHost() {
  const auto lock = Lock();
  return replicas_.empty();
}

void Storage::MarkWritten(Replica* replica, ByteRange range) {
  if (range.Empty()) return;
  const auto lock = Lock();
  all_zero_ = false;
  (replica != nullptr ? replica->valid_ : host_valid_).Add(range);
  if (replica != nullptr) host_valid_.Remove(range);
  for (const std::shared_ptr<Replica>& other : replicas_) {
    if (other.get() != replica) other->valid_.Remove(range);
  }
}

void Storage::LeaveDevices() {
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<Replica>> replicas = replicas_;
  lock.unlock();
  for (const std::shared_ptr<Replica>& replica : replicas) Evict(*replica);
}

void Storage::Evict(Replica& replica) {
  // The first test also covers a caller that holds the lock: it has pinned the storage.
  if (pins_ > 0) return;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  const auto is_it = [&](const std::shared_ptr<Replica>& one) { return one.get() == &replica; };
  if (!lock || pins_ > 0 || std::ranges::none_of(replicas_, is_it)) return;
  Counters moved;
  Save(replica, All(), moved);
  Log(LogLevel::kDebug,
      "evicted " + std::to_string(Length(replica.held)) + " bytes from " + replica.device.Name());
  std::erase_if(replicas_, is_it);
}

}  // namespace pbricks::runtime

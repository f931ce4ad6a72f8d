#include "runtime/order/copies.hpp"

#include <algorithm>

#include "pbricks/errors.hpp"

namespace pbricks::runtime {
namespace {

/// Replaces all of a storage: by commands if Reserve finds a device, else on the host.
class Overwrite : public Work {
 public:
  explicit Overwrite(std::shared_ptr<Storage> to) : to_(to), pin_(std::move(to)) {}

  bool IsBrief() const override { return true; }
  bool IsSlight() const override { return to_->All().end <= 4096; }
  void Commit() override { to_->MarkWritten(target_.get(), to_->All()); }

  void Run(Counters& counters) override {
    QueueLease queue;
    try {
      if (Accelerator* device = Prepare(counters)) queue = device->Lease();
    } catch (const DriverError&) {
      // Nothing is written yet, so the host can do it.
    }
    if (!queue) {
      target_ = nullptr;
      return RunOnHost(counters);
    }
    Commit();
    try {
      Enqueue(*queue);
      queue->Wait();
    } catch (const DriverError& error) {
      target_->device.NoteFailure();
      throw DeviceError(target_->device.Name() + " failed: " + error.what());
    }
  }

 protected:
  /// Like Reserve, but it may allocate.
  virtual Accelerator* Prepare(Counters& /*counters*/) { return Reserve(); }
  virtual void RunOnHost(Counters& counters) = 0;

  static Accelerator* WorkingDevice(const std::shared_ptr<Replica>& replica) {
    return replica && replica->device.Trouble().empty() ? &replica->device : nullptr;
  }

  Storage& To() const { return *to_; }

  std::shared_ptr<Replica> target_;  // NOLINT(readability-identifier-naming)

 private:
  std::shared_ptr<Storage> to_;
  Pin pin_;
};

class Fill : public Overwrite {
 public:
  Fill(std::shared_ptr<Storage> to, std::span<const std::byte> pattern)
      : Overwrite(std::move(to)), pattern_(pattern.begin(), pattern.end()) {
    for (const std::size_t period : {1, 2, 4}) {
      if (pattern.size() % period == 0 &&
          std::equal(pattern.begin() + period, pattern.end(), pattern.begin())) {
        pattern_.resize(period);
        break;
      }
    }
  }

  Accelerator* Reserve() override {
    target_ = To().Find(nullptr, To().All());
    return WorkingDevice(target_);
  }

  void Enqueue(StagedQueue& queue) override {
    Buffer& buffer = *target_->block;
    const std::int64_t bytes = To().All().end;
    const auto size = static_cast<std::int64_t>(pattern_.size());
    if (bytes <= 8) {
      std::uint64_t bits = 0;
      RepeatBytes(reinterpret_cast<std::byte*>(&bits), bytes, pattern_.data(), size);
      return queue.FillLater(buffer, bits, static_cast<int>(bytes));
    }
    if (size == 1 || size == 2 || size == 4) return queue.Commands().Fill(buffer, 0, bytes, pattern_);
    // Devices repeat only short patterns, so a longer one is doubled by copies.
    std::int64_t done = std::min(bytes, std::max<std::int64_t>(4096 / size, 1) * size);
    std::vector<std::byte> seed(done);
    RepeatBytes(seed.data(), done, pattern_.data(), size);
    queue.Upload(buffer, 0, seed.data(), done);
    for (; done < bytes; done *= 2)
      queue.Commands().Copy(buffer, done, buffer, 0, std::min(done, bytes - done));
  }

 private:
  void RunOnHost(Counters& counters) override {
    std::byte* host = To().Fetch({}, counters);
    Commit();
    RepeatBytes(host, To().All().end, pattern_.data(), static_cast<std::int64_t>(pattern_.size()));
  }

  std::vector<std::byte> pattern_;
};

class Copy : public Overwrite {
 public:
  Copy(std::shared_ptr<Storage> to, std::shared_ptr<Storage> from)
      : Overwrite(std::move(to)), from_(from), pin_(std::move(from)) {}

  Accelerator* Reserve() override {
    source_ = from_->Find(nullptr, from_->All());
    Accelerator* device = WorkingDevice(source_);
    target_ = device != nullptr ? To().Find(device, {}) : nullptr;
    return target_ ? device : nullptr;
  }

  void Enqueue(StagedQueue& queue) override {
    queue.Commands().Copy(*target_->block, 0, *source_->block, 0, To().All().end);
  }

 private:
  Accelerator* Prepare(Counters& counters) override {
    source_ = from_->Find(nullptr, from_->All());
    Accelerator* device = WorkingDevice(source_);
    if (device != nullptr) target_ = To().Place(*device, To().All(), {}, true, counters);
    return device;
  }

  void RunOnHost(Counters& counters) override {
    const std::byte* source = from_->Fetch(from_->All(), counters);
    std::byte* host = To().Fetch({}, counters);
    Commit();
    CopyBytes(host, source, To().All().end);
  }

  std::shared_ptr<Storage> from_;
  Pin pin_;
  std::shared_ptr<Replica> source_;
};

}  // namespace

std::unique_ptr<Work> MakeFill(std::shared_ptr<Storage> storage, std::span<const std::byte> pattern) {
  return std::make_unique<Fill>(std::move(storage), pattern);
}

std::unique_ptr<Work> MakeCopy(std::shared_ptr<Storage> to, std::shared_ptr<Storage> from) {
  return std::make_unique<Copy>(std::move(to), std::move(from));
}

}  // namespace pbricks::runtime

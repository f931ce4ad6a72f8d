#include "runtime/memory/host_block.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "pbricks/errors.hpp"
#include "runtime/support/process.hpp"
#include "runtime/support/workers.hpp"

namespace pbricks::runtime {
namespace {

constexpr std::int64_t kMappedBytes = 4 << 20;
constexpr std::int64_t kBytesPerThread = 32 << 20;

/// Below this the heap reuses its memory by itself.
constexpr std::int64_t kSmallestSpare = 64 << 10;
constexpr std::size_t kMostSpareBytes = 256 << 20;

/// Mappings that wait to be used again, the oldest first.
class Spares {
 public:
  struct Mapping {
    void* pages;
    std::size_t size;
    std::thread::id user;
  };

  static Spares& Get() {
    static auto* const spares = new Spares;
    return *spares;
  }

  /// One that is not much larger than `size`, or one without pages. This thread's own comes first, since its
  /// cache may still hold that ("product-1024").
  Mapping Take(std::size_t size) {
    const std::unique_lock lock = Lock();
    if (!lock) return {};
    auto best = kept_.end();
    for (auto mapping = kept_.begin(); mapping != kept_.end(); ++mapping) {
      if (mapping->size < size || mapping->size > 2 * size) continue;
      if (best == kept_.end() || mapping->user == std::this_thread::get_id()) best = mapping;
    }
    if (best == kept_.end()) return {};
    const Mapping taken = *best;
    kept_.erase(best);
    bytes_ -= taken.size;
    return taken;
  }

  void Keep(Mapping mapping) {
    const std::unique_lock lock = Lock();
    if (!lock || mapping.size > kMostSpareBytes) return void(munmap(mapping.pages, mapping.size));
    for (bytes_ += mapping.size; bytes_ > kMostSpareBytes || kept_.size() == kept_.capacity();
         kept_.erase(kept_.begin())) {
      munmap(kept_.front().pages, kept_.front().size);
      bytes_ -= kept_.front().size;
    }
    kept_.push_back(mapping);
  }

 private:
  Spares() { kept_.reserve(1024); }

  /// After a fork the lock may be held for good, so the child does without spares.
  std::unique_lock<std::mutex> Lock() {
    return InForkedChild() ? std::unique_lock<std::mutex>() : std::unique_lock(mutex_);
  }

  std::mutex mutex_;
  std::vector<Mapping> kept_;
  std::size_t bytes_ = 0;
};

/// Null if there is no memory.
void* MapPages(std::size_t size) {
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  madvise(pages, size, MADV_HUGEPAGE);
  return pages;
}

/// Calls `work` with the begin and end of stretches, which are multiples of `unit`.
template <class Work>
void InStretches(std::int64_t bytes, std::int64_t unit, const Work& work) {
  const auto count = static_cast<int>(std::min<std::int64_t>(bytes / kBytesPerThread, TransferThreads()));
  if (count <= 1) return work(0, bytes);
  const std::int64_t step = bytes / unit / count * unit;
  RunTogether(count, [&](int part) { work(part * step, part + 1 == count ? bytes : (part + 1) * step); });
}

}  // namespace

HostBlock::HostBlock(std::int64_t bytes, std::int64_t alignment) {
  if (bytes == 0) return;
  const auto boundary = static_cast<std::size_t>(std::max<std::int64_t>(alignment, 64));
  std::size_t size = static_cast<std::size_t>(bytes) + boundary;
  if (bytes < kMappedBytes) {
    memory_.reset(std::calloc(size, 1));
  } else {
    memory_ = {MapPages(size), Free{size, false}};
  }
  void* start = memory_.get();
  if (start == nullptr) {
    throw ProviderError("the host has no memory for " + std::to_string(bytes) + " bytes");
  }
  data_ = static_cast<std::byte*>(std::align(boundary, bytes, start, size));
}

HostBlock HostBlock::Spare(std::int64_t bytes, std::int64_t alignment) {
  constexpr std::int64_t kPageBytes = 4096;
  if (bytes < kSmallestSpare || alignment > kPageBytes) return HostBlock(bytes, alignment);
  Spares::Mapping mapping = Spares::Get().Take(bytes);
  if (mapping.pages == nullptr) mapping = {MapPages(bytes), static_cast<std::size_t>(bytes)};
  if (mapping.pages == nullptr) return HostBlock(bytes, alignment);
  HostBlock block;
  block.memory_ = {mapping.pages, Free{mapping.size, true}};
  block.data_ = static_cast<std::byte*>(mapping.pages);
  return block;
}

void HostBlock::Free::operator()(void* memory) const {
  if (is_spare) {
    Spares::Get().Keep({memory, mapped, std::this_thread::get_id()});
  } else if (mapped > 0) {
    munmap(memory, mapped);
  } else {
    std::free(memory);
  }
}

void CopyBytes(std::byte* to, const std::byte* from, std::int64_t bytes) {
  if (bytes == 0) return;
  InStretches(bytes, 1, [&](std::int64_t begin, std::int64_t end) {
    std::memcpy(to + begin, from + begin, end - begin);
  });
}

void RepeatBytes(std::byte* to, std::int64_t bytes, const std::byte* pattern, std::int64_t pattern_bytes) {
  InStretches(bytes, pattern_bytes, [&](std::int64_t begin, std::int64_t end) {
    if (begin == end) return;
    std::memcpy(to + begin, pattern, pattern_bytes);
    // The source stops growing while it still fits the first-level cache.
    for (std::int64_t at = begin + pattern_bytes, source = pattern_bytes; at < end;) {
      const std::int64_t count = std::min(source, end - at);
      std::memcpy(to + at, to + begin, count);
      at += count;
      if (source < (16 << 10)) source = at - begin;
    }
  });
}

}  // namespace pbricks::runtime

#include "runtime/memory/host_block.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>

#include "pbricks/errors.hpp"
#include "runtime/support/workers.hpp"

namespace pbricks::runtime {
namespace {

constexpr std::int64_t kMappedBytes = 4 << 20;
constexpr std::int64_t kBytesPerThread = 32 << 20;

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
  } else if (void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
             pages != MAP_FAILED) {
    memory_ = {pages, Free{size}};
    madvise(pages, size, MADV_HUGEPAGE);
  }
  void* start = memory_.get();
  if (start == nullptr) {
    throw ProviderError("the host has no memory for " + std::to_string(bytes) + " bytes");
  }
  data_ = static_cast<std::byte*>(std::align(boundary, bytes, start, size));
}

void HostBlock::Free::operator()(void* memory) const {
  if (mapped > 0) {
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

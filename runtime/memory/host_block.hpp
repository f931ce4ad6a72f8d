#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace pbricks::runtime {

/// Zeroed host memory, aligned to at least 64 bytes. Large blocks take no pages until they are touched.
class HostBlock {
 public:
  HostBlock() = default;
  /// Throws a ProviderError when memory has run out.
  explicit HostBlock(std::int64_t bytes, std::int64_t alignment = 1);

  /// A block that may hold anything. A large one is kept for the next such request when it is freed, which
  /// saves the page faults and the zeros.
  static HostBlock Spare(std::int64_t bytes, std::int64_t alignment = 1);

  /// Null for no bytes.
  std::byte* Data() const { return data_; }

 private:
  struct Free {
    std::size_t mapped;  ///< Zero for memory from the heap.
    bool is_spare;
    void operator()(void* memory) const;
  };

  std::unique_ptr<void, Free> memory_{nullptr, Free{0, false}};
  std::byte* data_ = nullptr;
};

/// memcpy, on all cores if that pays.
void CopyBytes(std::byte* to, const std::byte* from, std::int64_t bytes);

/// Fills `bytes` with copies of a pattern whose size divides it.
void RepeatBytes(std::byte* to, std::int64_t bytes, const std::byte* pattern, std::int64_t pattern_bytes);

}  // namespace pbricks::runtime

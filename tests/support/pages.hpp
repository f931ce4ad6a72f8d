#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>

namespace pbricks::test {

/// A page of zeros, followed by pages that can be neither read nor written.
class GuardedPage {
 public:
  GuardedPage()
      : begin_(static_cast<std::byte*>(
            mmap(nullptr, kPages * Size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    mprotect(begin_, Size(), PROT_READ | PROT_WRITE);
  }
  GuardedPage(const GuardedPage&) = delete;
  GuardedPage& operator=(const GuardedPage&) = delete;
  ~GuardedPage() { munmap(begin_, kPages * Size()); }

  static std::size_t Size() { return sysconf(_SC_PAGESIZE); }
  std::byte* Begin() const { return begin_; }
  std::byte* End() const { return begin_ + Size(); }

 private:
  static constexpr std::size_t kPages = 16;

  std::byte* begin_;
};

}  // namespace pbricks::test

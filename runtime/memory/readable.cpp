#include "runtime/memory/readable.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

namespace pbricks::runtime {
namespace {

ByteRange FindStack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return {AddressOf(lowest), AddressOf(lowest) + static_cast<std::int64_t>(size)};
}

bool IsInCallersFrames(ByteRange addresses) {
  static thread_local const ByteRange kStack = FindStack();
  // A coroutine may run on a stack of its own.
  const ByteRange frames{AddressOf(__builtin_frame_address(0)), kStack.end};
  return frames.begin >= kStack.begin && Covers(frames, addresses);
}

/// For a sandbox or emulator without process_vm_readv. This call reads its set before it refuses the request.
bool IsPageReadable(std::int64_t page) {
  constexpr int kNoRequest = -1;
  constexpr std::size_t kSetBytes = 8;
  return syscall(SYS_rt_sigprocmask, kNoRequest, PointerTo(page), nullptr, kSetBytes) == 0 || errno != EFAULT;
}

}  // namespace

bool IsReadable(ByteRange addresses) {
  if (!Covers(kMappable, addresses)) return false;
  if (addresses.Empty() || IsInCallersFrames(addresses)) return true;
  constexpr std::size_t kBatch = 256;
  std::array<iovec, kBatch> pages;
  std::array<std::byte, kBatch> sink;
  for (std::int64_t page = PagesOf(addresses).begin; page < addresses.end;) {
    std::size_t count = 0;
    for (; count < kBatch && page < addresses.end; page += kPageBytes) pages[count++] = {PointerTo(page), 1};
    const iovec local{sink.data(), count};
    const ssize_t read = process_vm_readv(getpid(), &local, 1, pages.data(), count, 0);
    const auto is_readable = [](const iovec& one) { return IsPageReadable(AddressOf(one.iov_base)); };
    if (read < 0 && errno != EFAULT ? !std::all_of(pages.begin(), pages.begin() + count, is_readable)
                                    : read != static_cast<ssize_t>(count))
      return false;
  }
  return true;
}

void CopyReadable(std::byte* to, ByteRange addresses) {
  const ByteRange mappable = Intersection(addresses, kMappable);
  for (std::int64_t at = mappable.begin; at < mappable.end;) {
    const auto rest = static_cast<std::size_t>(mappable.end - at);
    const iovec local{to + (at - addresses.begin), rest};
    const iovec remote{PointerTo(at), rest};
    const ssize_t read = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
    const ByteRange page = PagesOf({at, at + 1});
    if (read < 0 && errno != EFAULT && IsPageReadable(page.begin))
      std::memcpy(local.iov_base, remote.iov_base, std::min(page.end, mappable.end) - at);
    at = read > 0 ? at + read : page.end;
  }
}

}  // namespace pbricks::runtime

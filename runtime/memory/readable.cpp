#include "runtime/memory/readable.hpp"

#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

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
    // Where a sandbox forbids the call, the program's pointers have to be trusted.
    if (read < 0 && errno != EFAULT) return true;
    if (read != static_cast<ssize_t>(count)) return false;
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
    if (read < 0 && errno != EFAULT) {
      std::memcpy(local.iov_base, remote.iov_base, rest);
      return;
    }
    at = read > 0 ? at + read : PagesOf({at, at + 1}).end;
  }
}

}  // namespace pbricks::runtime

// Preloaded, it lets every file grow to 100 bytes and then reports a full disk.
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) ssize_t write(int file, const void* bytes, size_t count) {
  const off_t position = lseek(file, 0, SEEK_CUR);
  if (position >= 100) {
    errno = ENOSPC;
    return -1;
  }
  return syscall(SYS_write, file, bytes, position < 0 ? count : std::min<size_t>(count, 100 - position));
}

#include "runtime/cache/cache_folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <system_error>
#include <vector>

namespace pbricks::runtime {
namespace {

constexpr std::int64_t kDefaultMegabytes = 512;
constexpr std::string_view kExtension = ".pbricks";
constexpr std::size_t kDigits = 32;

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  explicit operator bool() const { return number_ >= 0; }
  int Get() const { return number_; }

 private:
  int number_;
};

// Entries are machine code, so whoever can write them can run code as this user.
bool IsPrivate(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// All access goes through the descriptor, so the folder cannot be swapped after it was checked.
Descriptor OpenFolder(const std::string& path) {
  const int folder = open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  struct stat status{};
  if (folder < 0 || (fstat(folder, &status) == 0 && IsPrivate(status))) return Descriptor(folder);
  close(folder);
  return Descriptor(-1);
}

void MakeFolders(const std::string& path) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), S_IRWXU);
  }
}

std::string EntryName(const ir::Digest& key) {
  std::array<char, kDigits + 1> digits{};
  std::snprintf(digits.data(), digits.size(), "%016" PRIx64 "%016" PRIx64, key[0], key[1]);
  return digits.data() + std::string(kExtension);
}

// True also for the temporary file of a writer that died.
bool IsEntryName(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == kDigits &&
         name.substr(kDigits).starts_with(kExtension);
}

// It covers the key as well, so a file under another's name is a miss.
std::string Checksum(const ir::Digest& key, std::string_view content) {
  const ir::Digest hash = ir::Hash(content);
  const ir::Digest sum{hash[0] ^ key[0], hash[1] ^ key[1]};
  return {reinterpret_cast<const char*>(sum.data()), sizeof sum};
}

template <class Transfer>
bool TransferAll(std::size_t bytes, const Transfer& transfer) {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count = transfer(done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    done += static_cast<std::size_t>(count);
  }
  return true;
}

// Writing past this limit raises SIGXFSZ, which would end the process.
bool FitsFileLimit(std::size_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

struct Entry {
  std::pair<std::int64_t, std::int64_t> used;
  std::int64_t bytes;
  std::string name;
};

std::vector<Entry> ListEntries(const Descriptor& folder) {
  std::vector<Entry> entries;
  if (!folder) return entries;
  DIR* listing = fdopendir(openat(folder.Get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (listing == nullptr) return entries;
  while (const dirent* file = readdir(listing)) {
    struct stat status{};
    if (IsEntryName(file->d_name) && fstatat(folder.Get(), file->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
      entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, status.st_size, file->d_name});
    }
  }
  closedir(listing);
  return entries;
}

std::string_view Environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

CacheFolder CacheFolder::FromEnvironment() {
  const std::string_view size = Environment("PBRICKS_CACHE_MB");
  std::uint32_t megabytes = 0;
  const auto [end, error] = std::from_chars(size.data(), size.data() + size.size(), megabytes);
  const bool valid = error == std::errc() && end == size.data() + size.size();
  const std::int64_t capacity = (valid ? megabytes : kDefaultMegabytes) << 20;

  if (const auto path = Environment("PBRICKS_CACHE_DIR"); !path.empty()) return {std::string(path), capacity};
  if (const auto base = Environment("XDG_CACHE_HOME"); base.starts_with('/')) {
    return {std::string(base) + "/pbricks", capacity};
  }
  const auto home = Environment("HOME");
  return {home.empty() ? "" : std::string(home) + "/.cache/pbricks", capacity};
}

std::string CacheFolder::Problem() const {
  if (capacity_ == 0) return "PBRICKS_CACHE_MB is 0";
  if (path_.empty()) return "none of PBRICKS_CACHE_DIR, XDG_CACHE_HOME and HOME is set";
  struct stat status{};
  if (stat(path_.c_str(), &status) != 0) return errno == ENOENT ? "" : std::generic_category().message(errno);
  if (!S_ISDIR(status.st_mode)) return "it is not a folder";
  return IsPrivate(status) ? "" : "other users can write to it";
}

std::optional<std::string> CacheFolder::Read(const ir::Digest& key) const {
  const Descriptor folder = OpenFolder(path_);
  if (!folder) return std::nullopt;
  const Descriptor file(
      openat(folder.Get(), EntryName(key).c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.Get(), &status) != 0 || !IsPrivate(status) || status.st_size > capacity_) {
    return std::nullopt;
  }
  std::string bytes(static_cast<std::size_t>(status.st_size), '\0');
  const auto read_from = [&](std::size_t done) {
    return read(file.Get(), &bytes[done], bytes.size() - done);
  };
  if (bytes.size() < sizeof key || !TransferAll(bytes.size(), read_from)) return std::nullopt;
  std::string content = bytes.substr(sizeof key);
  if (!bytes.starts_with(Checksum(key, content))) return std::nullopt;
  futimens(file.Get(), nullptr);
  return content;
}

void CacheFolder::Write(const ir::Digest& key, std::string_view content) const {
  const std::string bytes = Checksum(key, content).append(content);
  if (path_.empty() || std::ssize(bytes) > capacity_ || !FitsFileLimit(bytes.size())) return;
  MakeFolders(path_);
  const Descriptor folder = OpenFolder(path_);
  if (!folder) return;

  static std::atomic<unsigned> writes;
  const std::string name = EntryName(key);
  const std::string draft = name + "." + std::to_string(getpid()) + "." + std::to_string(writes++);
  const Descriptor file(
      openat(folder.Get(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file) return;
  const auto write_from = [&](std::size_t done) {
    return write(file.Get(), &bytes[done], bytes.size() - done);
  };
  // No fsync: what a crash leaves half written fails its checksum.
  if (!TransferAll(bytes.size(), write_from) ||
      renameat(folder.Get(), draft.c_str(), folder.Get(), name.c_str()) != 0) {
    unlinkat(folder.Get(), draft.c_str(), 0);
    return;
  }
  // Listing a large folder costs more than a compilation, so a write looks at it only with a chance
  // in proportion to its size: on average, once for each 1/64 of the capacity that is written.
  const auto interval = static_cast<std::uint64_t>(capacity_ / 64) + 1;
  if (key[1] % interval < bytes.size()) Shrink(capacity_ - capacity_ / 8);
}

CacheFolder::Usage CacheFolder::Measure() const {
  Usage usage;
  for (const Entry& entry : ListEntries(OpenFolder(path_))) {
    ++usage.entries;
    usage.bytes += entry.bytes;
  }
  return usage;
}

void CacheFolder::Shrink(std::int64_t bytes) const {
  const Descriptor folder = OpenFolder(path_);
  std::vector<Entry> entries = ListEntries(folder);
  std::ranges::sort(entries, std::ranges::greater(), &Entry::used);
  std::int64_t kept = 0;
  for (const Entry& entry : entries) {
    kept += entry.bytes;
    if (kept > bytes || bytes == 0) unlinkat(folder.Get(), entry.name.c_str(), 0);
  }
}

}  // namespace pbricks::runtime

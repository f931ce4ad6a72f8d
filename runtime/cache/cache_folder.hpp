#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/format/stored.hpp"

namespace pbricks::runtime {

/// Checksummed files in a folder that only this user can write. Entries appear atomically, and
/// the least recently used go when the folder outgrows its capacity. Nothing here throws for the
/// disk's sake: an entry that cannot be read or written is a miss.
class CacheFolder {
 public:
  struct Usage {
    std::int64_t entries = 0;
    std::int64_t bytes = 0;
  };

  /// An empty path gives a cache that holds nothing.
  CacheFolder(std::string path, std::int64_t capacity) : path_(std::move(path)), capacity_(capacity) {}
  /// From PBRICKS_CACHE_DIR, XDG_CACHE_HOME, HOME and PBRICKS_CACHE_MB.
  static CacheFolder FromEnvironment();

  const std::string& Path() const { return path_; }
  std::int64_t Capacity() const { return capacity_; }
  /// Why the folder is not used, or nothing.
  std::string Problem() const;

  std::optional<std::string> Read(const ir::Digest& key) const;
  void Write(const ir::Digest& key, std::string_view content) const;
  Usage Measure() const;
  /// Removes entries, oldest first, until at most `bytes` remain. Other files are left alone.
  void Shrink(std::int64_t bytes) const;

 private:
  std::string path_;
  std::int64_t capacity_;
};

}  // namespace pbricks::runtime

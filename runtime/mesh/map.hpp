#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <typeindex>
#include <vector>

#include "ir/passes/rows.hpp"
#include "runtime/memory/storage.hpp"

namespace pbricks::runtime {

/// Integers that are filled once and then read, by the host and by kernels. Devices keep their copies as they
/// keep a stream's. Copies of the array share them.
class IntArray {
 public:
  IntArray() = default;
  /// All zero. A spare element follows them, so that even an empty array has memory.
  explicit IntArray(std::int64_t count);
  explicit IntArray(std::span<const int> values);

  int& operator[](std::int64_t index) const { return values_[index]; }
  std::span<int> Values() const { return values_; }
  std::int64_t Size() const { return std::ssize(values_); }
  const std::shared_ptr<Storage>& GetStorage() const { return storage_; }

 private:
  std::shared_ptr<Storage> storage_;
  std::span<int> values_;
};

/// For each value below `count`, the places in a list that hold it, rising.
struct Inverse {
  Inverse(std::span<const int> list, std::int64_t count);

  IntArray starts;
  IntArray places;
};

/// Rows of targets. A map may also hold just some rows of a larger one, whose targets it numbers in its own
/// way.
struct MeshMap {
  /// These two throw an ArgumentError unless the map is sound. Errors count rows from `first_source`.
  static std::shared_ptr<MeshMap> Make(std::span<const int> indices, std::int64_t arity, std::int64_t targets,
                                       std::int64_t first_source = 0);
  static std::shared_ptr<MeshMap> Make(std::span<const int> indices, std::span<const int> starts,
                                       std::int64_t targets);
  /// Trusts its arguments. Rows that turn out to have one length are held as such.
  static std::shared_ptr<MeshMap> OfRows(const IntArray& indices, IntArray starts, std::int64_t targets);

  /// Where a source's row begins in `indices`. The source may be one past the last.
  std::int64_t Begin(std::int64_t source) const {
    return arity == ir::kRagged ? starts[source - first_source] : (source - first_source) * arity;
  }
  std::span<const int> Row(std::int64_t source) const {
    return indices.Values().subspan(Begin(source), Begin(source + 1) - Begin(source));
  }
  std::int64_t EndSource() const { return first_source + sources; }

  /// For each target the entries that name it.
  const Inverse& GetInverse() const;
  /// Frees what it holds on devices, and its scratch memory.
  void LeaveDevices() const;

  /// What `make` gives, which is kept for later calls with the same type and key. Only the latest few are
  /// kept, so the memory stays linear in the entries.
  template <class Plan, class Maker>
  std::shared_ptr<const Plan> Remember(const std::vector<std::int64_t>& key, const Maker& make) const {
    return std::static_pointer_cast<const Plan>(
        Remember(typeid(Plan), key, [&] { return std::make_shared<const Plan>(make()); }));
  }

  /// Memory for a launch's slots, whose bytes mean nothing. It is not in use, except by launches that write
  /// `owner`, which are all earlier than the caller's.
  std::shared_ptr<Storage> LendScratch(std::int64_t bytes, std::int64_t alignment,
                                       const Storage* owner) const;

  std::int64_t first_source = 0;
  std::int64_t sources = 0;
  std::int64_t targets = 0;
  int arity = ir::kRagged;
  IntArray indices;
  IntArray starts;  ///< Only if ragged.
  /// The indices as the program gave them.
  IntArray names;
  /// The entries of the whole map, if this is a part.
  std::int64_t whole_entries = 0;

 private:
  struct Kept {
    std::type_index type;
    std::vector<std::int64_t> key;
    std::shared_ptr<const void> plan;
  };

  struct Scratch {
    std::shared_ptr<Storage> storage;
    std::int64_t alignment;
    const Storage* owner;
  };

  std::shared_ptr<const void> Remember(std::type_index type, const std::vector<std::int64_t>& key,
                                       const std::function<std::shared_ptr<const void>()>& make) const;

  mutable std::mutex mutex_;
  mutable std::vector<Kept> plans_;  ///< The one used last is last.
  mutable std::optional<Inverse> inverse_;
  mutable std::vector<Scratch> scratch_;
};

/// For each target the sources that name it.
std::shared_ptr<MeshMap> Transpose(const MeshMap& map);

}  // namespace pbricks::runtime

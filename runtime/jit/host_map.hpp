#pragma once

#include <functional>
#include <vector>

#include "codegen/small_vector.hpp"
#include "ir/kernel.hpp"
#include "runtime/memory/readable.hpp"

namespace pbricks::runtime {

/// Where a kernel's kHost objects are at one launch.
struct HostAddresses {
  /// By object. Zero if a pointer on the way there is null or cannot be read.
  codegen::SmallVector<std::int64_t, 16> starts;
  /// By object: the address of the last pointer on the way, or zero if that cannot be read.
  codegen::SmallVector<std::int64_t, 16> pointers;
  /// The objects of which the kernel may load bytes that cannot be read.
  std::vector<int> damaged;
};

/// The pointers that lead from a kernel's closure, constants and globals to its kHost objects.
class HostMap {
 public:
  HostMap() = default;
  explicit HostMap(const ir::Kernel& kernel);

  bool HasPointers() const { return has_pointers_; }
  /// The bytes of an object that the kernel may load.
  ByteRange LoadedBytes(int object) const { return objects_[object].loaded; }
  /// Whether every element follows the pointers that lead to an object.
  bool IsCertain(int object) const { return nodes_[objects_[object].node].is_reached; }

  /// `root` gives the address of a parameter's value. Without `has_elements`, nothing is sure to be there.
  HostAddresses Locate(const std::function<const std::byte*(int)>& root, bool has_elements) const;

 private:
  /// A parameter's value, or what the pointer at `step` in an earlier node points to.
  struct Node {
    int parameter = 0;
    int parent = -1;
    std::int64_t step = 0;
    /// Those of the pointer, and of what the launch reads after it: a vector's end, or a Stream's shape.
    std::int64_t step_bytes = sizeof(void*);
    /// The bytes that every element reads.
    ByteRange certain;
    bool is_reached = false;
  };

  struct Entry {
    int node = -1;
    ByteRange loaded;
  };

  int NodeOf(const ir::Object& object);
  void AddLoads(const ir::Kernel& kernel);
  void AddCertainties(const ir::Kernel& kernel);
  void AddCertain(int node, ByteRange bytes);

  std::vector<Node> nodes_;
  std::vector<Entry> objects_;
  bool has_pointers_ = false;
};

}  // namespace pbricks::runtime

#pragma once

#include <llvm/ADT/MapVector.h>

#include <optional>

#include "frontend/unit.hpp"

namespace pbricks::frontend {

/// Works out how large the object behind each reference is, where the source's types tell.
class HostSizes {
 public:
  explicit HostSizes(Unit& unit) : unit_(unit) {}

  /// Leaves notes in a freshly copied function of what its types say, since optimisation forgets them.
  void Note(llvm::Function& function, const llvm::Function& original) const;
  /// Learns from the notes that can tell no more, or from all, and drops them.
  void Collect(llvm::Function& function, bool all);
  /// The kernel uses `bytes` bytes at `pointer` as one array.
  void AddArray(llvm::Value* pointer, std::int64_t bytes);

 private:
  /// Pointer arithmetic, by `stride` bytes at a time. `to` is known if it moves by a constant.
  struct Step {
    std::int64_t from;
    std::int64_t stride;
    std::optional<std::int64_t> to;
  };

  struct Evidence {
    std::int64_t least_size = 0;
    bool starts_earlier = false;
    std::vector<std::pair<std::int64_t, std::int64_t>> arrays;
    std::vector<Step> steps;

    /// Zero if the object may be larger than it looks.
    std::int64_t Size() const;
  };

  void AddBytes(llvm::Value* pointer, std::int64_t bytes, bool is_array);
  void AddStep(llvm::Value* pointer, std::int64_t stride, std::optional<std::int64_t> count);

  Unit& unit_;
  llvm::MapVector<const llvm::Value*, Evidence> evidence_;
};

}  // namespace pbricks::frontend

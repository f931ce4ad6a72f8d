#pragma once

#include <optional>

#include "codegen/llvm/lanes.hpp"

namespace pbricks::codegen {

/// Where each lane accesses memory: `base` plus lane * `stride` bytes if that is known, else plus
/// `indices` * `scale` bytes.
struct Addresses {
  llvm::Value* base = nullptr;
  std::optional<std::int64_t> stride;
  llvm::Value* indices = nullptr;
  std::int64_t scale = 1;
  /// The memory of idle lanes exists and no other thread uses it.
  bool owned = false;
  /// Stores should bypass the cache.
  bool streamed = false;
};

/// These touch nothing on behalf of an idle lane that could fault or race.
llvm::Value* LoadLanes(Lanes& lanes, llvm::Type* element, const Addresses& addresses);
void StoreLanes(Lanes& lanes, llvm::Value* values, const Addresses& addresses);

/// A vector of each lane's pointer.
llvm::Value* Pointers(Lanes& lanes, const Addresses& addresses);

/// Stores the consecutive values that `mask` selects, which need not be one a lane.
void StoreMasked(Lanes& lanes, llvm::Value* values, llvm::Value* base, llvm::Value* mask);

}  // namespace pbricks::codegen

#pragma once

#include <functional>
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
  /// The memory of idle lanes exists and no other thread uses it. Such an access may have no active lane.
  bool owned = false;
  /// Stores should bypass the cache.
  bool streamed = false;
  /// Unless 0, a later trip loads what lies this many bytes further, which should be fetched now.
  std::int64_t ahead = 0;
};

/// These touch nothing on behalf of an idle lane that could fault or race.
llvm::Value* LoadLanes(Lanes& lanes, llvm::Type* element, const Addresses& addresses);
void StoreLanes(Lanes& lanes, llvm::Value* values, const Addresses& addresses);

/// A vector of each lane's pointer.
llvm::Value* Pointers(Lanes& lanes, const Addresses& addresses);

/// The same addresses by `indices`, where each idle lane has that of an active one.
Addresses WithoutIdleLanes(Lanes& lanes, const Addresses& addresses);

/// Emits a lane's scalar, wherever it is wanted.
using LaneValues = std::function<llvm::Value*(int lane)>;
LaneValues TakeApart(Lanes& lanes, llvm::Value* vector);
/// An idle lane gets the pointer of an active one.
LaneValues LanePointers(Lanes& lanes, const Addresses& addresses);

/// These move consecutive values, which need not be one a lane: all, or those that `mask` selects.
void StoreWhole(Lanes& lanes, llvm::Value* values, const Addresses& addresses);
void StoreMasked(Lanes& lanes, llvm::Value* values, llvm::Value* base, llvm::Value* mask);
llvm::Value* LoadMasked(Lanes& lanes, llvm::Type* type, llvm::Value* base, llvm::Value* mask);

/// True if the processor can leave out single values of this type.
bool HasMaskedAccess(const Lanes& lanes, llvm::Type* type);

inline int BytesOf(llvm::Type* type) { return static_cast<int>(type->getScalarSizeInBits() / 8); }

}  // namespace pbricks::codegen

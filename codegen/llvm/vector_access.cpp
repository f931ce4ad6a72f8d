#include "codegen/llvm/vector_access.hpp"

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>

namespace pbricks::codegen {
namespace {

using llvm::Value;

/// A user's data need not be aligned, and SIMD instructions do not mind.
constexpr llvm::Align kAnyAlignment;
constexpr std::int64_t kPageBytes = 4096;

bool HasMaskRegisters(const Lanes& lanes) { return lanes.GetProgram().target.vector_bytes == 64; }

/// How many elements apart the lanes are, if few enough that whole vectors beat a gather.
int Interleaving(const Lanes& lanes, llvm::Type* type, const Addresses& addresses) {
  const std::int64_t stride = addresses.stride.value_or(0);
  const std::int64_t factor = stride / BytesOf(type);
  const bool dense = stride % BytesOf(type) == 0 && factor >= 2 && factor <= (lanes.Count() <= 16 ? 8 : 4);
  const bool can_mask = lanes.AllActive() || (HasMaskedAccess(lanes, type) && BytesOf(type) >= 4);
  return dense && can_mask && lanes.Count() >= 4 ? static_cast<int>(factor) : 0;
}

/// The active lanes, each followed by `factor` - 1 idle ones.
Value* SpreadMask(Lanes& lanes, int factor) {
  std::vector<int> picks(static_cast<std::size_t>(lanes.Count()) * factor, lanes.Count());
  for (int lane = 0; lane < lanes.Count(); ++lane) picks[static_cast<std::size_t>(lane) * factor] = lane;
  return lanes.Builder().CreateShuffleVector(lanes.Mask(),
                                             llvm::Constant::getNullValue(lanes.Mask()->getType()), picks);
}

/// For reading data into the nearest cache, or else into the second.
void PrefetchLines(Lanes& lanes, llvm::Type* type, Value* base, std::int64_t ahead, bool nearest) {
  constexpr std::uint64_t kCacheLine = 64;
  llvm::IRBuilder<>& builder = lanes.Builder();
  for (std::uint64_t offset = 0; offset < type->getPrimitiveSizeInBits() / 8; offset += kCacheLine) {
    builder.CreateIntrinsic(llvm::Intrinsic::prefetch, {builder.getPtrTy()},
                            {builder.CreatePtrAdd(base, builder.getInt64(ahead + offset)),
                             builder.getInt32(0), builder.getInt32(nearest ? 3 : 2), builder.getInt32(1)});
  }
}

/// AMD's prefetcher does not see masked accesses, and falls behind on a stencil. Intel's needs no help.
void Prefetch(Lanes& lanes, llvm::Type* type, Value* base, std::int64_t ahead = 0) {
  const std::string& processor = lanes.GetProgram().target.architecture;
  if (processor.starts_with("znver") || processor.starts_with("x86-64"))
    PrefetchLines(lanes, type, base, ahead, true);
}

Value* LowBits(Lanes& lanes, Value* pointer, std::int64_t modulus) {
  return lanes.Builder().CreateAnd(lanes.Builder().CreatePtrToInt(pointer, lanes.Builder().getInt64Ty()),
                                   modulus - 1);
}

/// Runs `access` on the same memory taken from its lowest address, with the lanes reversed.
Value* Reversed(Lanes& lanes, Addresses addresses, llvm::function_ref<Value*(const Addresses&)> access) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  const std::int64_t stride = addresses.stride.value_or(0);
  addresses.base = builder.CreatePtrAdd(addresses.base, builder.getInt64(stride * (lanes.Count() - 1)));
  addresses.stride = -stride;
  Value* mask = lanes.Mask();
  lanes.SetMask(builder.CreateVectorReverse(mask));
  Value* result = access(addresses);
  lanes.SetMask(mask);
  return result;
}

Value* LoadConsecutive(Lanes& lanes, llvm::Type* element, const Addresses& addresses) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  llvm::Type* type = lanes.VectorType(element);
  const auto whole = [&] { return builder.CreateAlignedLoad(type, addresses.base, kAnyAlignment); };
  if (addresses.ahead != 0) {
    PrefetchLines(lanes, type, addresses.base, addresses.ahead, false);
    // A vector that starts within a cache line ends in one more.
    PrefetchLines(lanes, element, addresses.base, addresses.ahead + BytesOf(type) * lanes.Count() - 1, false);
  } else if (lanes.GetProgram().hints.prefetches && !lanes.GetProgram().workload.uneven && !addresses.owned) {
    Prefetch(lanes, type, addresses.base, kPageBytes);
  }
  if (lanes.AllActive() || addresses.owned) return whole();
  if (HasMaskedAccess(lanes, type)) return LoadMasked(lanes, type, addresses.base, lanes.Mask());
  // Within one page, the active lane shows that all the others can be read.
  Value* slot = lanes.NewSlot(type);
  const auto load_one = [&](llvm::ArrayRef<Value*> pointer) {
    return builder.CreateAlignedLoad(element, pointer[0], kAnyAlignment);
  };
  lanes.Either(
      builder.CreateICmpULE(LowBits(lanes, addresses.base, kPageBytes),
                            builder.getInt64(kPageBytes - lanes.Count() * BytesOf(type))),
      [&] {
        llvm::LoadInst* load = whole();
        load->setVolatile(true);  // Or LLVM may reason that reading past a small object cannot happen.
        builder.CreateStore(load, slot);
      },
      [&] {
        builder.CreateStore(lanes.ForEachActive({Pointers(lanes, addresses)}, element, load_one), slot);
      });
  return builder.CreateLoad(type, slot);
}

/// The second half is loaded so that it ends with the last lane's element, not past it.
Value* LoadInterleaved(Lanes& lanes, llvm::Type* element, Value* base, int factor) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  if (!lanes.AllActive()) {
    Value* structs = LoadMasked(lanes, llvm::FixedVectorType::get(element, lanes.Count() * factor), base,
                                SpreadMask(lanes, factor));
    return builder.CreateShuffleVector(structs, llvm::createStrideMask(0, factor, lanes.Count()));
  }
  const int half = lanes.Count() / 2 * factor;
  llvm::Type* type = llvm::FixedVectorType::get(element, half);
  Value* low = builder.CreateAlignedLoad(type, base, kAnyAlignment);
  Value* high = builder.CreateAlignedLoad(type, builder.CreateConstGEP1_64(element, base, half - factor + 1),
                                          kAnyAlignment);
  std::vector<int> picks(lanes.Count());
  for (int lane = 0; lane < lanes.Count(); ++lane)
    picks[lane] = lane * factor + (lane * factor < half ? 0 : factor - 1);
  return builder.CreateShuffleVector(low, high, picks);
}

Value* Gather(Lanes& lanes, llvm::Type* element, const Addresses& addresses) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  llvm::Type* type = lanes.VectorType(element);
  Value* pointers = Pointers(lanes, addresses);
  if (lanes.AllActive() || (HasMaskRegisters(lanes) && BytesOf(type) >= 4)) {
    return builder.CreateMaskedGather(type, pointers, kAnyAlignment, lanes.Mask());
  }
  if (addresses.owned) return builder.CreateMaskedGather(type, pointers, kAnyAlignment);
  // LLVM would branch around each lane.
  return builder.CreateMaskedGather(type, Pointers(lanes, WithoutIdleLanes(lanes, addresses)), kAnyAlignment);
}

void Scatter(Lanes& lanes, Value* values, const Addresses& addresses) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  Value* pointers = Pointers(lanes, addresses);
  if (lanes.AllActive() || (HasMaskRegisters(lanes) && BytesOf(values->getType()) >= 4)) {
    builder.CreateMaskedScatter(values, pointers, kAnyAlignment, lanes.Mask());
    return;
  }
  const auto store_each = [&] {
    lanes.ForEachActive({values, pointers}, nullptr, [&](llvm::ArrayRef<Value*> lane) {
      return builder.CreateAlignedStore(lane[0], lane[1], kAnyAlignment);
    });
  };
  addresses.owned ? lanes.Either(lanes.Any(lanes.Mask()), store_each, [] {}) : store_each();
}

void StoreStreamed(Lanes& lanes, Value* values, Value* base) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  const int alignment =
      std::min(lanes.Count() * BytesOf(values->getType()), lanes.GetProgram().target.vector_bytes);
  lanes.Either(
      builder.CreateIsNull(LowBits(lanes, base, alignment)),
      [&] {
        llvm::MDNode* yes =
            llvm::MDNode::get(builder.getContext(), llvm::ConstantAsMetadata::get(builder.getInt32(1)));
        builder.CreateAlignedStore(values, base, llvm::Align(alignment))
            ->setMetadata(llvm::LLVMContext::MD_nontemporal, yes);
      },
      // Volatile keeps LLVM from merging the two stores and dropping the hint.
      [&] { builder.CreateAlignedStore(values, base, kAnyAlignment, true); });
}

void StoreConsecutive(Lanes& lanes, Value* values, const Addresses& addresses) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  llvm::Type* type = values->getType();
  const auto whole = [&] { StoreWhole(lanes, values, addresses); };
  const auto partial = [&] {
    if (HasMaskedAccess(lanes, type)) {
      StoreMasked(lanes, values, addresses.base, lanes.Mask());
    } else {
      Scatter(lanes, values, addresses);
    }
  };
  if (addresses.owned && !lanes.AllActive()) {
    values = builder.CreateSelect(lanes.Mask(), values,
                                  builder.CreateAlignedLoad(type, addresses.base, kAnyAlignment));
  }
  if (addresses.owned || lanes.AllActive()) {
    whole();
  } else if (HasMaskRegisters(lanes) && !addresses.streamed) {
    partial();
  } else {
    lanes.Either(builder.CreateNot(lanes.Any(builder.CreateNot(lanes.Mask()))), whole, partial);
  }
}

void StoreInterleaved(Lanes& lanes, Value* values, Value* base, int factor) {
  Value* spread =
      lanes.Builder().CreateShuffleVector(values, llvm::createReplicatedMask(factor, lanes.Count()));
  StoreMasked(lanes, spread, base, SpreadMask(lanes, factor));
}

}  // namespace

bool HasMaskedAccess(const Lanes& lanes, llvm::Type* type) {
  return HasMaskRegisters(lanes) || (lanes.GetProgram().target.vector_bytes == 32 && BytesOf(type) >= 4);
}

Addresses WithoutIdleLanes(Lanes& lanes, const Addresses& addresses) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  Addresses safe = addresses;
  if (addresses.stride)
    safe = {.base = addresses.base, .indices = lanes.Steps(builder.getInt64Ty(), *addresses.stride)};
  Value* active = builder.CreateVectorSplat(lanes.Count(),
                                            builder.CreateExtractElement(safe.indices, lanes.FirstActive()));
  safe.indices = builder.CreateSelect(lanes.Mask(), safe.indices, active);
  return safe;
}

Value* LoadMasked(Lanes& lanes, llvm::Type* type, Value* base, Value* mask) {
  // A tile finds its data in the cache.
  if (Volume(lanes.GetProgram().schedule.tile) == 1) Prefetch(lanes, type, base);
  return lanes.Builder().CreateMaskedLoad(type, base, kAnyAlignment, mask);
}

// Storing a vector and loading its parts is quicker than extracting them. Volatile keeps it so.
LaneValues TakeApart(Lanes& lanes, Value* vector) {
  llvm::Type* element = vector->getType()->getScalarType();
  Value* slot = lanes.NewSlot(vector->getType());
  lanes.Builder().CreateStore(vector, slot, true);
  return [&builder = lanes.Builder(), element, slot](int lane) {
    return builder.CreateLoad(element, builder.CreateConstGEP1_64(element, slot, lane), true);
  };
}

LaneValues LanePointers(Lanes& lanes, const Addresses& addresses) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  if (addresses.stride && lanes.AllActive()) {
    return [&builder, addresses](int lane) {
      return builder.CreatePtrAdd(addresses.base, builder.getInt64(*addresses.stride * lane));
    };
  }
  const Addresses safe = lanes.AllActive() ? addresses : WithoutIdleLanes(lanes, addresses);
  // TakeApart would keep a load in a loop that does not change it.
  return [&builder, safe, indices = builder.CreateFreeze(safe.indices)](int lane) {
    return builder.CreateGEP(builder.getIntNTy(8 * safe.scale), safe.base,
                             builder.CreateExtractElement(indices, lane));
  };
}

void StoreWhole(Lanes& lanes, Value* values, const Addresses& addresses) {
  if (addresses.streamed) return StoreStreamed(lanes, values, addresses.base);
  lanes.Builder().CreateAlignedStore(values, addresses.base, kAnyAlignment);
}

Value* Pointers(Lanes& lanes, const Addresses& addresses) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  if (!addresses.stride)
    return builder.CreateGEP(builder.getIntNTy(8 * addresses.scale), addresses.base, addresses.indices);
  return builder.CreatePtrAdd(addresses.base, lanes.Steps(builder.getInt64Ty(), *addresses.stride));
}

void StoreMasked(Lanes& lanes, Value* values, Value* base, Value* mask) {
  Prefetch(lanes, values->getType(), base);
  lanes.Builder().CreateMaskedStore(values, base, kAnyAlignment, mask);
}

Value* LoadLanes(Lanes& lanes, llvm::Type* element, const Addresses& addresses) {
  if (addresses.stride == BytesOf(element)) return LoadConsecutive(lanes, element, addresses);
  if (addresses.stride == -BytesOf(element)) {
    return lanes.Builder().CreateVectorReverse(Reversed(
        lanes, addresses, [&](const Addresses& rising) { return LoadConsecutive(lanes, element, rising); }));
  }
  if (const int factor = Interleaving(lanes, element, addresses))
    return LoadInterleaved(lanes, element, addresses.base, factor);
  return Gather(lanes, element, addresses);
}

void StoreLanes(Lanes& lanes, Value* values, const Addresses& addresses) {
  llvm::Type* type = values->getType();
  const int factor = HasMaskRegisters(lanes) ? Interleaving(lanes, type, addresses) : 0;
  if (addresses.stride == BytesOf(type)) {
    StoreConsecutive(lanes, values, addresses);
  } else if (addresses.stride == -BytesOf(type)) {
    Reversed(lanes, addresses, [&](const Addresses& rising) {
      StoreConsecutive(lanes, lanes.Builder().CreateVectorReverse(values), rising);
      return values;
    });
  } else if (factor != 0) {
    StoreInterleaved(lanes, values, addresses.base, factor);
  } else {
    Scatter(lanes, values, addresses);
  }
}

}  // namespace pbricks::codegen

// Moves a record for each lane by transposition.
//
// A record is cut into pieces of 16 bytes, say four floats. The pieces of lanes j, j + 4, j + 8 and j + 12
// are loaded side by side into vector j, which the processor does without a shuffle. Transposing each 4 x 4
// block of those four vectors then gives one vector a field, and no value leaves its 16 bytes of the
// register. That is 16 loads and 8 cheap shuffles where four gathers make 64 loads, and it works at any
// addresses.
//
// Small records that follow each other without a gap are moved as one block and dealt out by shuffles.
#include "codegen/llvm/record_access.hpp"

#include <llvm/Analysis/VectorUtils.h>

#include <algorithm>
#include <bit>

namespace pbricks::codegen {
namespace {

using llvm::Value;
using Values = std::vector<Value*>;

constexpr int kPieceBytes = 16;
constexpr llvm::Align kAnyAlignment;

/// Transposes each square block of `vectors`, by as many perfect shuffles as its side has bits.
Values Transposed(Lanes& lanes, Values vectors) {
  const int side = static_cast<int>(vectors.size());
  for (int round = 1; round < side; round *= 2) {
    Values next;
    for (int i = 0; i < side; ++i) {
      std::vector<int> picks(lanes.Count());
      for (int at = 0; at < lanes.Count(); ++at)
        picks[at] = at % 2 * lanes.Count() + at / side * side + i % 2 * side / 2 + at % side / 2;
      next.push_back(lanes.Builder().CreateShuffleVector(vectors[i / 2], vectors[i / 2 + side / 2], picks));
    }
    vectors = std::move(next);
  }
  return vectors;
}

/// How a record is cut. The last piece overlaps the one before it, or is all of a short record.
struct Pieces {
  Pieces(const Lanes& lanes, llvm::Type* element, int length)
      : side(std::min({kPieceBytes / BytesOf(element), lanes.Count(),
                       static_cast<int>(std::bit_ceil(static_cast<unsigned>(length)))})),
        used(std::min(side, length)) {
    for (int first = 0; first < length; first += side) starts.push_back(std::min(first, length - used));
  }

  int side;
  int used;
  std::vector<int> starts;
};

/// Each lane's address. Idle lanes share `spare`.
LaneValues StorePointers(Lanes& lanes, const Addresses& addresses, llvm::Type* spare) {
  if (lanes.AllActive()) return LanePointers(lanes, addresses);
  llvm::IRBuilder<>& builder = lanes.Builder();
  Value* nowhere = builder.CreateVectorSplat(lanes.Count(), lanes.NewSlot(spare));
  return TakeApart(lanes, builder.CreateSelect(lanes.Mask(), Pointers(lanes, addresses), nowhere));
}

/// True if the records are one block, which is worth moving as such.
bool IsBlock(const Lanes& lanes, llvm::Type* element, int length, const Addresses& addresses) {
  const int bytes = length * BytesOf(element);
  const bool can_mask = lanes.AllActive() || HasMaskedAccess(lanes, element);
  // Only whole cache lines can bypass the cache.
  const bool streams = addresses.streamed && lanes.AllActive() && length <= 16;
  return addresses.stride == bytes && can_mask && ((bytes <= kPieceBytes && length <= 8) || streams);
}

Value* BlockMask(Lanes& lanes, int length) {
  return lanes.Builder().CreateShuffleVector(lanes.Mask(), llvm::createReplicatedMask(length, lanes.Count()));
}

Values LoadBlock(Lanes& lanes, llvm::Type* element, int length, Value* base) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  llvm::Type* type = llvm::FixedVectorType::get(element, length * lanes.Count());
  Value* block = lanes.AllActive() ? builder.CreateAlignedLoad(type, base, kAnyAlignment)
                                   : LoadMasked(lanes, type, base, BlockMask(lanes, length));
  Values fields;
  for (int field = 0; field < length; ++field)
    fields.push_back(
        builder.CreateShuffleVector(block, llvm::createStrideMask(field, length, lanes.Count())));
  return fields;
}

void StoreBlock(Lanes& lanes, llvm::ArrayRef<Value*> fields, const Addresses& addresses) {
  llvm::IRBuilder<>& builder = lanes.Builder();
  Value* block = builder.CreateShuffleVector(llvm::concatenateVectors(builder, fields),
                                             llvm::createInterleaveMask(lanes.Count(), fields.size()));
  if (lanes.AllActive()) {
    StoreWhole(lanes, block, addresses);
  } else {
    StoreMasked(lanes, block, addresses.base, BlockMask(lanes, static_cast<int>(fields.size())));
  }
}

}  // namespace

Values LoadRecords(Lanes& lanes, llvm::Type* element, int length, const Addresses& addresses) {
  if (IsBlock(lanes, element, length, {.stride = addresses.stride}))
    return LoadBlock(lanes, element, length, addresses.base);
  llvm::IRBuilder<>& builder = lanes.Builder();
  const Pieces pieces(lanes, element, length);
  const LaneValues pointer_of = LanePointers(lanes, addresses);
  const auto load = [&](Value* pointer, int start) {
    Value* piece =
        builder.CreateAlignedLoad(llvm::FixedVectorType::get(element, pieces.used),
                                  builder.CreateConstGEP1_64(element, pointer, start), kAnyAlignment);
    return builder.CreateShuffleVector(piece,
                                       llvm::createSequentialMask(0, pieces.used, pieces.side - pieces.used));
  };
  // A few lanes' cache lines are finished before the next begin, as rows may all fall in one set of the
  // cache.
  std::vector<Values> loaded(pieces.starts.size());
  for (int first_lane = 0; first_lane < pieces.side; ++first_lane) {
    Values pointers;
    for (int lane = first_lane; lane < lanes.Count(); lane += pieces.side)
      pointers.push_back(pointer_of(lane));
    for (std::size_t i = 0; i < loaded.size(); ++i) {
      Values parts;
      for (Value* pointer : pointers) parts.push_back(load(pointer, pieces.starts[i]));
      loaded[i].push_back(parts.size() > 1 ? llvm::concatenateVectors(builder, parts) : parts[0]);
    }
  }
  Values fields(length);
  for (std::size_t i = 0; i < loaded.size(); ++i)
    std::copy_n(Transposed(lanes, loaded[i]).begin(), pieces.used, fields.begin() + pieces.starts[i]);
  return fields;
}

void StoreRecords(Lanes& lanes, llvm::ArrayRef<Value*> fields, const Addresses& addresses) {
  llvm::Type* element = fields[0]->getType()->getScalarType();
  const int length = static_cast<int>(fields.size());
  if (IsBlock(lanes, element, length, addresses)) return StoreBlock(lanes, fields, addresses);
  llvm::IRBuilder<>& builder = lanes.Builder();
  const Pieces pieces(lanes, element, length);
  const LaneValues pointer_of = StorePointers(lanes, addresses, llvm::ArrayType::get(element, length));
  std::vector<Values> transposed;
  for (const int start : pieces.starts) {
    Values vectors = fields.slice(start, pieces.used);
    vectors.resize(pieces.side, llvm::PoisonValue::get(fields[0]->getType()));
    transposed.push_back(Transposed(lanes, vectors));
  }
  for (int lane = 0; lane < lanes.Count(); ++lane) {
    Value* pointer = pointer_of(lane);
    const auto picks = llvm::createSequentialMask(lane / pieces.side * pieces.side, pieces.used, 0);
    for (std::size_t i = 0; i < transposed.size(); ++i) {
      builder.CreateAlignedStore(builder.CreateShuffleVector(transposed[i][lane % pieces.side], picks),
                                 builder.CreateConstGEP1_64(element, pointer, pieces.starts[i]),
                                 kAnyAlignment);
    }
  }
}

}  // namespace pbricks::codegen

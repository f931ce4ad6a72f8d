#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/KnownBits.h>

#include <map>

#include "frontend/builtins.hpp"
#include "frontend/expand.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

/// A longer copy becomes a loop.
constexpr std::uint64_t kMaxUnrolledPieces = 32;

constexpr StringRef kCopies = "pb.copies";

struct Piece {
  std::uint64_t offset;
  std::uint64_t bytes;
};

std::vector<Piece> Pieces(std::uint64_t size, Align alignment) {
  std::vector<Piece> pieces;
  for (std::uint64_t offset = 0; offset < size; offset += pieces.back().bytes) {
    pieces.push_back(
        {offset, std::min({alignment.value(), std::uint64_t{8}, llvm::bit_floor(size - offset)})});
  }
  return pieces;
}

Value* At(Builder& builder, Value* pointer, std::uint64_t offset) {
  return offset == 0 ? pointer : builder.CreateInBoundsPtrAdd(pointer, builder.getInt64(offset));
}

bool NeedsSplit(const Type* type, Align alignment) {
  if (!type->isIntegerTy()) return false;
  const unsigned bits = type->getIntegerBitWidth();
  return bits == 64 ? alignment == Align(4) : bits != 8 && bits != 16 && bits != 32;
}

void SplitAccess(Instruction& access) {
  Builder builder(&access);
  Type* type = getLoadStoreType(&access);
  const std::uint64_t size = access.getDataLayout().getTypeStoreSize(type);
  Type* whole = builder.getIntNTy(size * 8);
  auto* store = dyn_cast<StoreInst>(&access);
  Value* value =
      store != nullptr ? builder.CreateZExt(store->getValueOperand(), whole) : ConstantInt::get(whole, 0);
  for (const auto [offset, bytes] : Pieces(size, getLoadStoreAlignment(&access))) {
    Value* pointer = At(builder, getLoadStorePointerOperand(&access), offset);
    Type* part = builder.getIntNTy(bytes * 8);
    if (store != nullptr) {
      builder.CreateAlignedStore(builder.CreateTrunc(builder.CreateLShr(value, offset * 8), part), pointer,
                                 Align(bytes));
    } else {
      Value* loaded = builder.CreateZExt(builder.CreateAlignedLoad(part, pointer, Align(bytes)), whole);
      value = offset == 0 ? loaded : builder.CreateOr(value, builder.CreateShl(loaded, offset * 8));
    }
  }
  Replace(access, store != nullptr ? nullptr : builder.CreateTrunc(value, type));
}

/// The bytes that a copy or a fill puts at an offset.
Value* Fetch(Builder& builder, MemIntrinsic& call, Value* offset, std::uint64_t bytes) {
  Type* type = builder.getIntNTy(bytes * 8);
  if (auto* copy = dyn_cast<MemTransferInst>(&call)) {
    return builder.CreateAlignedLoad(type, builder.CreateInBoundsPtrAdd(copy->getRawSource(), offset),
                                     Align(bytes));
  }
  return builder.CreateMul(builder.CreateZExt(call.getArgOperand(1), type),
                           builder.getInt(APInt::getSplat(bytes * 8, APInt(8, 1))));
}

void ExpandStraight(MemIntrinsic& call, const std::vector<Piece>& pieces) {
  Builder builder(&call);
  // All is read before anything is written, since the two may overlap.
  SmallVector<Value*> values;
  for (const auto [offset, bytes] : pieces)
    values.push_back(Fetch(builder, call, builder.getInt64(offset), bytes));
  for (const auto [piece, value] : zip(pieces, values)) {
    builder.CreateAlignedStore(value, At(builder, call.getRawDest(), piece.offset), Align(piece.bytes));
  }
}

void ExpandAsLoop(MemIntrinsic& call, Align alignment) {
  const unsigned shift =
      std::min({Log2(alignment), 3U,
                computeKnownBits(call.getLength(), call.getDataLayout()).countMinTrailingZeros()});
  Builder builder(&call);
  Value* count = builder.CreateLShr(builder.CreateZExt(call.getLength(), builder.getInt64Ty()), shift);
  // Either order serves within one object, and the signed one follows from offsets that do not wrap.
  Value* backwards =
      isa<MemMoveInst>(call) ? builder.CreateICmpSGT(call.getRawDest(), call.getArgOperand(1)) : nullptr;
  if (auto* test = dyn_cast_or_null<Instruction>(backwards))
    test->setMetadata(kCopies, MDNode::get(call.getContext(), {}));
  BasicBlock* before = call.getParent();
  BasicBlock* after = before->splitBasicBlock(&call);
  BasicBlock* header = BasicBlock::Create(call.getContext(), "", before->getParent(), after);
  BasicBlock* body = BasicBlock::Create(call.getContext(), "", before->getParent(), after);
  before->getTerminator()->setSuccessor(0, header);

  builder.SetInsertPoint(header);
  PHINode* step = builder.CreatePHI(builder.getInt64Ty(), 2);
  builder.CreateCondBr(builder.CreateICmpSLT(step, count), body, after);
  builder.SetInsertPoint(body);
  Value* next = builder.CreateNSWAdd(step, builder.getInt64(1));
  Value* index =
      backwards == nullptr ? step : builder.CreateSelect(backwards, builder.CreateSub(count, next), step);
  Value* offset = builder.CreateShl(index, shift, "", false, true);
  Value* value = Fetch(builder, call, offset, 1U << shift);
  builder
      .CreateAlignedStore(value, builder.CreateInBoundsPtrAdd(call.getRawDest(), offset), Align(1U << shift))
      ->setMetadata(kCopies, MDNode::get(call.getContext(), {}));
  builder.CreateBr(header);
  step->addIncoming(builder.getInt64(0), before);
  step->addIncoming(next, body);
}

unsigned MemberCount(const Type* type) {
  return type->isStructTy() ? type->getStructNumElements() : type->getArrayNumElements();
}

/// Makes the members of aggregates on demand, next to the aggregate's definition.
class Members {
 public:
  Value* Get(Value* aggregate, unsigned index) {
    if (auto* constant = dyn_cast<Constant>(aggregate)) return constant->getAggregateElement(index);
    if (const auto found = known_.find({aggregate, index}); found != known_.end()) return found->second;
    Value* member = Make(*cast<Instruction>(aggregate), index);
    known_[{aggregate, index}] = member;
    return member;
  }

  Value* Get(Value* aggregate, ArrayRef<unsigned> path) {
    for (const unsigned index : path) aggregate = Get(aggregate, index);
    return aggregate;
  }

  void Store(Builder& builder, Value* value, Value* pointer, Align alignment) {
    if (!value->getType()->isAggregateType()) {
      builder.CreateAlignedStore(value, pointer, alignment);
      return;
    }
    for (unsigned index = 0; index < MemberCount(value->getType()); ++index) {
      const std::uint64_t offset =
          MemberOffset(builder.GetInsertBlock()->getDataLayout(), value->getType(), index);
      Store(builder, Get(value, index), At(builder, pointer, offset), commonAlignment(alignment, offset));
    }
  }

 private:
  Value* Make(Instruction& whole, unsigned index) {
    Type* type = ExtractValueInst::getIndexedType(whole.getType(), index);
    Builder builder(&whole);
    if (auto* insert = dyn_cast<InsertValueInst>(&whole)) {
      if (insert->getIndices()[0] != index) return Get(insert->getAggregateOperand(), index);
      if (insert->getNumIndices() == 1) return insert->getInsertedValueOperand();
      return builder.CreateInsertValue(Get(insert->getAggregateOperand(), index),
                                       insert->getInsertedValueOperand(), insert->getIndices().drop_front());
    }
    if (auto* extract = dyn_cast<ExtractValueInst>(&whole);
        extract != nullptr && !isa<CallInst>(extract->getOperand(0))) {
      return Get(Get(extract->getAggregateOperand(), extract->getIndices()), index);
    }
    if (isa<FreezeInst>(whole)) return Get(whole.getOperand(0), index);
    if (isa<SelectInst>(whole)) {
      Value* yes = Get(whole.getOperand(1), index);
      return builder.CreateSelect(whole.getOperand(0), yes, Get(whole.getOperand(2), index));
    }
    if (auto* load = dyn_cast<LoadInst>(&whole)) {
      const std::uint64_t offset = MemberOffset(whole.getDataLayout(), whole.getType(), index);
      return builder.CreateAlignedLoad(type, At(builder, load->getPointerOperand(), offset),
                                       commonAlignment(load->getAlign(), offset));
    }
    if (auto* phi = dyn_cast<PHINode>(&whole)) {
      PHINode* member = builder.CreatePHI(type, phi->getNumIncomingValues());
      known_[{phi, index}] = member;
      for (const Use& use : phi->incoming_values())
        member->addIncoming(Get(use.get(), index), phi->getIncomingBlock(use));
      return member;
    }
    builder.SetInsertPoint(whole.getNextNode());
    return builder.CreateExtractValue(&whole, index);
  }

  std::map<std::pair<Value*, unsigned>, WeakTrackingVH> known_;
};

}  // namespace

void SplitOddAccesses(Function& function) {
  for (Instruction* access : All(function)) {
    if (isa<LoadInst, StoreInst>(access) &&
        NeedsSplit(getLoadStoreType(access), getLoadStoreAlignment(access)))
      SplitAccess(*access);
  }
}

void ExpandMemoryIntrinsics(Function& function) {
  for (MemIntrinsic* call : All<MemIntrinsic>(function)) {
    Align alignment = std::min(call->getDestAlign().valueOrOne(), Align(8));
    if (auto* copy = dyn_cast<MemTransferInst>(call))
      alignment = std::min(alignment, copy->getSourceAlign().valueOrOne());
    const std::uint64_t size = ConstantOf(call->getLength()).value_or(-1);
    if (size <= kMaxUnrolledPieces * alignment.value()) {
      ExpandStraight(*call, Pieces(size, alignment));
    } else {
      ExpandAsLoop(*call, alignment);
    }
    call->eraseFromParent();
  }
}

std::optional<CopyLoop> AsCopyLoop(const Instruction& store) {
  const auto* load =
      isa<StoreInst>(store) && store.hasMetadata(kCopies) ? dyn_cast<LoadInst>(store.getOperand(0)) : nullptr;
  if (load == nullptr) return std::nullopt;
  auto* to = dyn_cast<GetElementPtrInst>(store.getOperand(1));
  auto* from = dyn_cast<GetElementPtrInst>(load->getOperand(0));
  if (to == nullptr || from == nullptr || to->getOperand(1) != from->getOperand(1)) return std::nullopt;
  return CopyLoop{to->getPointerOperand(), from->getPointerOperand()};
}

bool ChoosesCopyDirection(const Instruction& test) {
  return isa<ICmpInst>(test) && test.hasMetadata(kCopies);
}

void SplitAggregates(Function& function) {
  Members members;
  for (Instruction* instruction : All(function)) {
    if (auto* extract = dyn_cast<ExtractValueInst>(instruction);
        extract != nullptr && !extract->getType()->isAggregateType()) {
      extract->replaceAllUsesWith(members.Get(extract->getAggregateOperand(), extract->getIndices()));
    } else if (auto* store = dyn_cast<StoreInst>(instruction);
               store != nullptr && getLoadStoreType(store)->isAggregateType()) {
      Builder builder(store);
      members.Store(builder, store->getValueOperand(), store->getPointerOperand(), store->getAlign());
      store->eraseFromParent();
    }
  }
}

}  // namespace pbricks::frontend

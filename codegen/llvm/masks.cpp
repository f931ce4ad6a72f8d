#include "codegen/llvm/masks.hpp"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

#include <algorithm>

namespace pbricks::codegen {
namespace {

using llvm::Instruction;
using llvm::Value;
using Parts = llvm::SmallVector<Value*, 4>;

int LanesOf(const Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector != nullptr ? static_cast<int>(vector->getNumElements()) : 0;
}

class MaskSplitter {
 public:
  MaskSplitter(llvm::Function& function, const Target& target)
      : function_(function),
        builder_(function.getContext()),
        part_lanes_(target.vector_bytes / 4),
        in_registers_(target.vector_bytes == 64) {}

  void Run() {
    llvm::removeUnreachableBlocks(function_);
    std::vector<Instruction*> masks;
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&function_)) {
      for (Instruction& instruction : *block) {
        if (IsMask(&instruction)) masks.push_back(&instruction);
      }
    }
    for (Instruction* mask : masks) parts_[mask] = Split(mask);
    for (Instruction* mask : masks) {
      if (auto* phi = llvm::dyn_cast<llvm::PHINode>(mask)) CompletePhi(phi);
    }
    for (Instruction* mask : masks) RedirectUses(mask);
    for (Instruction* mask : masks) {
      if (!kept_.contains(mask)) mask->replaceAllUsesWith(llvm::PoisonValue::get(mask->getType()));
    }
    for (Instruction* mask : masks) {
      if (!kept_.contains(mask)) mask->eraseFromParent();
    }
  }

 private:
  bool IsMask(const Value* value) const {
    const int lanes = LanesOf(value);
    return lanes >= (in_registers_ ? 2 : 1) * part_lanes_ && lanes % part_lanes_ == 0 &&
           value->getType()->isIntOrIntVectorTy(1);
  }

  llvm::Type* PartType() {
    return llvm::FixedVectorType::get(builder_.getIntNTy(in_registers_ ? 1 : 32), part_lanes_);
  }
  Value* Slice(Value* vector, int part) {
    return builder_.CreateShuffleVector(vector,
                                        llvm::createSequentialMask(part * part_lanes_, part_lanes_, 0));
  }
  Value* Widen(Value* bools) { return builder_.CreateSExt(bools, PartType()); }
  Value* Narrow(Value* part) { return in_registers_ ? part : builder_.CreateIsNeg(part); }

  Value* PartOf(Value* mask, int part) {
    const auto found = parts_.find(mask);
    return found != parts_.end() ? found->second[part] : Widen(Slice(mask, part));
  }

  Parts Split(Instruction* mask) {
    builder_.SetInsertPoint(llvm::isa<llvm::PHINode>(mask) ? mask : mask->getNextNode());
    Parts parts;
    for (int part = 0; part < LanesOf(mask) / part_lanes_; ++part) parts.push_back(SplitPart(mask, part));
    return parts;
  }

  Value* SplitPart(Instruction* mask, int part) {
    const auto operand = [&](int i) { return PartOf(mask->getOperand(i), part); };
    if (llvm::isa<llvm::PHINode>(mask)) return builder_.CreatePHI(PartType(), mask->getNumOperands());
    if (mask->isBitwiseLogicOp()) {
      Value* left = operand(0);
      return builder_.CreateBinOp(static_cast<Instruction::BinaryOps>(mask->getOpcode()), left, operand(1));
    }
    if (llvm::isa<llvm::FreezeInst>(mask)) return operand(0);
    if (llvm::isa<llvm::SelectInst>(mask) && IsMask(mask->getOperand(0))) {
      const std::array<Value*, 3> in = {operand(0), operand(1), operand(2)};
      const auto is = [](Value* value, bool ones) {
        const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
        return constant != nullptr && (ones ? constant->isAllOnesValue() : constant->isNullValue());
      };
      if (is(in[2], false)) return builder_.CreateAnd(in[0], in[1]);
      if (is(in[1], true)) return builder_.CreateOr(in[0], in[2]);
      Value* taken = builder_.CreateAnd(in[0], in[1]);
      return builder_.CreateOr(taken, builder_.CreateAnd(builder_.CreateNot(in[0]), in[2]));
    }
    const auto* comparison = llvm::dyn_cast<llvm::CmpInst>(mask);
    if (comparison != nullptr && mask->getOperand(0)->getType()->getScalarSizeInBits() >= 32) {
      Value* left = Slice(mask->getOperand(0), part);
      return Widen(builder_.CreateCmp(comparison->getPredicate(), left, Slice(mask->getOperand(1), part)));
    }
    kept_.insert(mask);
    Value* slice = Slice(mask, part);
    slices_.insert(slice);
    return Widen(slice);
  }

  void CompletePhi(llvm::PHINode* phi) {
    const Parts& parts = parts_.find(phi)->second;
    for (unsigned i = 0; i < phi->getNumIncomingValues(); ++i) {
      for (int part = 0; part < static_cast<int>(parts.size()); ++part) {
        llvm::cast<llvm::PHINode>(parts[part])
            ->addIncoming(PartOf(phi->getIncomingValue(i), part), phi->getIncomingBlock(i));
      }
    }
  }

  /// True for a bitcast that only asks whether any lane is set.
  static bool TestsAny(const Instruction* user) {
    return llvm::isa<llvm::BitCastInst>(user) && user->getType()->isIntegerTy() &&
           llvm::all_of(user->users(), [](const llvm::User* test) {
             const auto* comparison = llvm::dyn_cast<llvm::ICmpInst>(test);
             const auto* zero = llvm::dyn_cast<llvm::Constant>(test->getOperand(test->getNumOperands() - 1));
             return comparison != nullptr && comparison->isEquality() && zero != nullptr &&
                    zero->isNullValue();
           });
  }

  void SplitSelect(Instruction* select, const Parts& conditions) {
    Parts chosen;
    for (int part = 0; part < static_cast<int>(conditions.size()); ++part) {
      const std::array<Value*, 3> in = {Narrow(conditions[part]), Slice(select->getOperand(1), part),
                                        Slice(select->getOperand(2), part)};
      chosen.push_back(builder_.CreateSelect(in[0], in[1], in[2]));
    }
    select->replaceAllUsesWith(llvm::concatenateVectors(builder_, chosen));
    select->eraseFromParent();
  }

  void RedirectUses(Instruction* mask) {
    const Parts parts = parts_.find(mask)->second;
    for (llvm::Use& use : llvm::make_early_inc_range(mask->uses())) {
      auto* user = llvm::cast<Instruction>(use.getUser());
      if (slices_.contains(user) || (parts_.contains(user) && !kept_.contains(user))) continue;
      if (kept_.contains(mask) && user->getParent() == mask->getParent()) continue;
      builder_.SetInsertPoint(user);
      if (TestsAny(user)) {
        Value* any = parts[0];
        for (Value* part : llvm::drop_begin(parts)) any = builder_.CreateOr(any, part);
        user->replaceAllUsesWith(builder_.CreateZExt(
            builder_.CreateBitCast(Narrow(any), builder_.getIntNTy(part_lanes_)), user->getType()));
        user->eraseFromParent();
        continue;
      }
      if (llvm::isa<llvm::SelectInst>(user) && parts.size() > 1 &&
          user->getType()->getScalarSizeInBits() >= 32) {
        SplitSelect(user, parts);
        continue;
      }
      Parts bools;
      for (Value* part : parts) bools.push_back(Narrow(part));
      use.set(bools.size() == 1 ? bools[0] : llvm::concatenateVectors(builder_, bools));
    }
  }

  llvm::Function& function_;
  llvm::IRBuilder<> builder_;
  int part_lanes_;
  bool in_registers_;
  llvm::DenseMap<Value*, Parts> parts_;
  llvm::SmallPtrSet<Value*, 16> kept_;    ///< Masks that their parts are cut from.
  llvm::SmallPtrSet<Value*, 16> slices_;  ///< Those cuts.
};

}  // namespace

void SplitMasks(llvm::Function& function, const Target& target) { MaskSplitter(function, target).Run(); }

void NarrowGatherIndices(llvm::Function& function) {
  for (Instruction& instruction : llvm::instructions(function)) {
    if (!llvm::isa<llvm::GetElementPtrInst>(instruction) || instruction.getNumOperands() != 2) continue;
    auto* extension = llvm::dyn_cast<llvm::CastInst>(instruction.getOperand(1));
    if (extension == nullptr || LanesOf(extension) == 0 || !extension->getSrcTy()->isIntOrIntVectorTy(32))
      continue;
    if (llvm::isa<llvm::SExtInst>(extension) ||
        (llvm::isa<llvm::ZExtInst>(extension) && extension->hasNonNeg())) {
      instruction.setOperand(1, extension->getOperand(0));
    }
  }
}

}  // namespace pbricks::codegen

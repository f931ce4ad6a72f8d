#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "frontend/builtins.hpp"
#include "frontend/expand.hpp"
#include "frontend/wide_division.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

/// An integer as words, lowest first. The bits above its width are zero.
using Words = SmallVector<Value*, 2>;

unsigned WidthOf(const Value* value) {
  return value->getType()->isIntegerTy() ? value->getType()->getIntegerBitWidth() : 0;
}

bool IsOdd(const Value* value) {
  const unsigned width = WidthOf(value);
  return width > 1 && (width < 8 || width > 64 || !isPowerOf2_32(width));
}

class Legalizer {
 public:
  explicit Legalizer(Function& function) : function_(function), builder_(function.getContext()) {}

  void Run() {
    std::vector<Instruction*> old;
    for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function_)) {
      for (Instruction& instruction : *block) {
        if (IsOdd(&instruction) || any_of(instruction.operands(), IsOdd)) old.push_back(&instruction);
      }
    }
    for (Instruction* instruction : old) Rewrite(*instruction);
    for (Instruction* instruction : old) {
      if (auto* phi = dyn_cast<PHINode>(instruction)) FillPhi(*phi);
    }
    for (Instruction* instruction : old) instruction->dropAllReferences();
    for (Instruction* instruction : old) instruction->eraseFromParent();
  }

 private:
  void ChooseWord(const Instruction& instruction) {
    unsigned widest = WidthOf(&instruction);
    for (const Value* operand : instruction.operands()) widest = std::max(widest, WidthOf(operand));
    bits_ = widest <= 32 ? 32 : 64;
    word_ = builder_.getIntNTy(bits_);
  }
  Value* Word(std::uint64_t value) const { return ConstantInt::get(word_, value); }
  unsigned Count(unsigned width) const { return divideCeil(width, bits_); }

  Words Get(Value* value) {
    const unsigned width = WidthOf(value);
    if (!IsOdd(value)) return {builder_.CreateZExt(value, word_)};
    Words words = words_.lookup(value);
    if (words.size() == 1) words[0] = builder_.CreateZExtOrTrunc(words[0], word_);
    const auto* constant = dyn_cast<ConstantInt>(value);
    for (unsigned low = words.size() * bits_; low < width; low += bits_) {
      words.push_back(Word(constant == nullptr ? 0
                                               : constant->getValue().extractBitsAsZExtValue(
                                                     std::min(bits_, width - low), low)));
    }
    return words;
  }

  /// The value in `count` words, with its sign or zeros above it.
  Words Extend(Value* value, unsigned count, bool is_signed) {
    Words words = Get(value);
    const unsigned unused = words.size() * bits_ - WidthOf(value);
    if (is_signed) words.back() = builder_.CreateAShr(builder_.CreateShl(words.back(), unused), unused);
    words.resize(count, is_signed ? builder_.CreateAShr(words.back(), bits_ - 1) : Word(0));
    return words;
  }

  Words Add(const Words& left, const Words& right, bool subtracts) {
    Words sum;
    Value* carry = Word(0);
    const auto opcode = subtracts ? Instruction::Sub : Instruction::Add;
    for (const auto [a, b] : zip(left, right)) {
      Value* partial = builder_.CreateBinOp(opcode, a, b);
      sum.push_back(builder_.CreateBinOp(opcode, partial, carry));
      Value* first = subtracts ? builder_.CreateICmpULT(a, b) : builder_.CreateICmpULT(partial, a);
      Value* second = builder_.CreateICmpULT(subtracts ? partial : sum.back(), carry);
      carry = builder_.CreateZExt(builder_.CreateOr(first, second), word_);
    }
    return sum;
  }

  Words Multiply(const Words& left, const Words& right) {
    Words total(left.size(), Word(0));
    for (std::size_t i = 0; i < left.size(); ++i) {
      for (std::size_t j = 0; i + j < left.size(); ++j) {
        if (left[i] == Word(0) || right[j] == Word(0)) continue;
        Words term(left.size(), Word(0));
        term[i + j] = builder_.CreateMul(left[i], right[j]);
        if (i + j + 1 < left.size())
          term[i + j + 1] = CreateOp(builder_, ir::Op::kUMulHigh, word_, {left[i], right[j]});
        total = Add(total, term, false);
      }
    }
    return total;
  }

  Words ShiftBy(unsigned opcode, const Words& words, unsigned count) {
    Value* fill = opcode == Instruction::AShr ? builder_.CreateAShr(words.back(), bits_ - 1) : Word(0);
    const auto at = [&](int index) {
      return index < 0 ? Word(0) : index < static_cast<int>(words.size()) ? words[index] : fill;
    };
    Words result;
    for (int index = 0; index < static_cast<int>(words.size()); ++index) {
      const int low = index * static_cast<int>(bits_) +
                      (opcode == Instruction::Shl ? -static_cast<int>(count) : static_cast<int>(count));
      const int first = divideFloorSigned(low, static_cast<int>(bits_));
      const unsigned skip = low - first * static_cast<int>(bits_);
      Value* word = builder_.CreateLShr(at(first), skip);
      result.push_back(skip == 0 ? word
                                 : builder_.CreateOr(word, builder_.CreateShl(at(first + 1), bits_ - skip)));
    }
    return result;
  }

  Words Shift(unsigned opcode, Words words, Value* count) {
    const unsigned width = words.size() * bits_;
    if (const auto constant = ConstantOf(count)) return ShiftBy(opcode, words, *constant & 0xffff);
    for (unsigned step = 1; step < width; step *= 2) {
      words = Select(builder_.CreateIsNotNull(builder_.CreateAnd(count, step)), ShiftBy(opcode, words, step),
                     words);
    }
    return words;
  }

  Words Select(Value* condition, const Words& yes, const Words& no) {
    Words result;
    for (const auto [a, b] : zip(yes, no)) result.push_back(builder_.CreateSelect(condition, a, b));
    return result;
  }

  Words Arithmetic(BinaryOperator& operation) {
    const auto opcode = operation.getOpcode();
    const unsigned count = Count(WidthOf(&operation));
    const bool divides_signed = opcode == Instruction::SDiv || opcode == Instruction::SRem;
    const Words left = Extend(operation.getOperand(0), count, divides_signed || opcode == Instruction::AShr);
    const Words right = Extend(operation.getOperand(1), count, divides_signed);
    if (count == 1 || operation.isBitwiseLogicOp()) {
      Words result;
      for (const auto [a, b] : zip(left, right)) result.push_back(builder_.CreateBinOp(opcode, a, b));
      return result;
    }
    if (operation.isShift()) return Shift(opcode, left, right[0]);
    return opcode == Instruction::Mul ? Multiply(left, right) : Add(left, right, opcode == Instruction::Sub);
  }

  Value* Compare(ICmpInst& comparison) {
    const unsigned count = Count(WidthOf(comparison.getOperand(0)));
    const Words left = Extend(comparison.getOperand(0), count, comparison.isSigned());
    const Words right = Extend(comparison.getOperand(1), count, comparison.isSigned());
    Value* result = nullptr;
    // The highest word that differs decides.
    for (unsigned index = 0; index < count; ++index) {
      const auto predicate =
          index + 1 == count ? comparison.getPredicate() : comparison.getUnsignedPredicate();
      Value* here = builder_.CreateICmp(predicate, left[index], right[index]);
      result = index == 0
                   ? here
                   : builder_.CreateSelect(builder_.CreateICmpEQ(left[index], right[index]), result, here);
    }
    return result;
  }

  Words CountBits(IntrinsicInst& call) {
    const Intrinsic::ID id = call.getIntrinsicID();
    const unsigned width = WidthOf(&call);
    Words words = Get(call.getArgOperand(0));
    if (id == Intrinsic::cttz) std::reverse(words.begin(), words.end());
    Value* total = Word(0);
    for (Value* word : words) {
      if (id == Intrinsic::ctpop) {
        total = builder_.CreateAdd(total, builder_.CreateUnaryIntrinsic(id, word));
        continue;
      }
      Value* zeros = builder_.CreateBinaryIntrinsic(id, word, builder_.getFalse());
      total = builder_.CreateAdd(zeros, builder_.CreateSelect(builder_.CreateIsNull(word), total, Word(0)));
    }
    if (id == Intrinsic::ctlz) total = builder_.CreateSub(total, Word(words.size() * bits_ - width));
    if (id == Intrinsic::cttz) total = builder_.CreateBinaryIntrinsic(Intrinsic::umin, total, Word(width));
    Words result(words.size(), Word(0));
    result[0] = total;
    return result;
  }

  Words Convert(Instruction& cast) {
    Value* source = cast.getOperand(0);
    const auto opcode = static_cast<Instruction::CastOps>(cast.getOpcode());
    if (isa<TruncInst, ZExtInst, SExtInst>(cast))
      return Extend(source, Count(WidthOf(&cast)), isa<SExtInst>(cast));
    if (isa<UIToFPInst, SIToFPInst>(cast) && WidthOf(source) <= 64) {
      return {builder_.CreateCast(opcode, Extend(source, 1, isa<SIToFPInst>(cast))[0], cast.getType())};
    }
    if (isa<FPToUIInst, FPToSIInst>(cast) && WidthOf(&cast) <= 64)
      return {builder_.CreateCast(opcode, source, word_)};
    return {};
  }

  Words Compute(Instruction& instruction) {
    if (auto* operation = dyn_cast<BinaryOperator>(&instruction)) return Arithmetic(*operation);
    if (auto* comparison = dyn_cast<ICmpInst>(&instruction)) return {Compare(*comparison)};
    if (isa<CastInst>(instruction)) return Convert(instruction);
    if (isa<FreezeInst>(instruction)) return Get(instruction.getOperand(0));
    if (isa<SelectInst>(instruction)) {
      const Words yes = Get(instruction.getOperand(1));
      return Select(instruction.getOperand(0), yes, Get(instruction.getOperand(2)));
    }
    auto* call = dyn_cast<IntrinsicInst>(&instruction);
    const bool counts = call != nullptr && is_contained({Intrinsic::ctpop, Intrinsic::ctlz, Intrinsic::cttz},
                                                        call->getIntrinsicID());
    return counts ? CountBits(*call) : Words();
  }

  void Rewrite(Instruction& instruction) {
    builder_.SetInsertPoint(&instruction);
    ChooseWord(instruction);
    const unsigned width = WidthOf(&instruction);
    if (isa<PHINode>(instruction)) {
      for (unsigned index = 0; index < Count(width); ++index)
        words_[&instruction].push_back(builder_.CreatePHI(word_, 0));
      return;
    }
    Words words = Compute(instruction);
    if (words.empty()) {
      throw Obstacle{ir::Reach::kNative, "uses an integer wider than 64 bits where devices have none",
                     "use a 64-bit type there", instruction.getDebugLoc()};
    }
    if (!IsOdd(&instruction))
      return instruction.replaceAllUsesWith(builder_.CreateTrunc(words[0], instruction.getType()));
    if (width % bits_ != 0)
      words.back() = builder_.CreateAnd(words.back(), APInt::getLowBitsSet(bits_, width % bits_));
    words_[&instruction] = std::move(words);
  }

  void FillPhi(PHINode& phi) {
    ChooseWord(phi);
    const Words parts = words_.lookup(&phi);
    for (const Use& use : phi.incoming_values()) {
      BasicBlock* from = phi.getIncomingBlock(use);
      builder_.SetInsertPoint(from->getTerminator());
      const Words words = Get(use.get());
      for (const auto [part, word] : zip(parts, words)) cast<PHINode>(part)->addIncoming(word, from);
    }
  }

  Function& function_;
  Builder builder_;
  DenseMap<const Value*, Words> words_;
  unsigned bits_ = 64;
  Type* word_ = nullptr;
};

}  // namespace

void LegalizeIntegers(Function& function) {
  ExpandWideDivisions(function);
  Legalizer(function).Run();
}

}  // namespace pbricks::frontend

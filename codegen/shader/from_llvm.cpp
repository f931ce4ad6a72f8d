// LLVM IR to ours, for the math library alone.
//
// Branches become constructs by Ramsey's method ("Beyond Relooper"). Each basic block is written where its
// immediate dominator is. One with several ways in follows a `block` that those ways break out of, and its
// phis are that block's results. One with a way back to it is a `loop`.
#include "codegen/shader/from_llvm.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

#include <map>

#include "codegen/shader/number.hpp"
#include "codegen/target.hpp"

namespace pbricks::codegen::shader {
namespace {

using ir::Op;
using ir::Type;
using llvm::BasicBlock;
using llvm::Instruction;
namespace intrinsic = llvm::Intrinsic;

[[noreturn]] void Refuse(const llvm::Value& value) {
  std::string text;
  llvm::raw_string_ostream(text) << value;
  throw Unsupported("this version of libclc has code that a shader cannot take: " + text);
}

/// An integer of another width is kept in the next wider type, with zeros above it.
Type TypeOf(const llvm::Value& value) {
  const llvm::Type* type = value.getType();
  if (type->isFloatTy() || type->isDoubleTy()) return type->isFloatTy() ? Type::kF32 : Type::kF64;
  if (!type->isIntegerTy() || type->getIntegerBitWidth() > 64) Refuse(value);
  const unsigned width = type->getIntegerBitWidth();
  return width == 1 ? Type::kBool : ir::IntegerOfBytes(llvm::bit_ceil((width + 7) / 8));
}

std::optional<Op> OpOf(const Instruction& instruction) {
  static const auto* const kOperators =
      new std::map<unsigned, Op>{{Instruction::Add, Op::kAdd},
                                 {Instruction::Sub, Op::kSub},
                                 {Instruction::Mul, Op::kMul},
                                 {Instruction::SDiv, Op::kSDiv},
                                 {Instruction::UDiv, Op::kUDiv},
                                 {Instruction::SRem, Op::kSRem},
                                 {Instruction::URem, Op::kURem},
                                 {Instruction::Shl, Op::kShl},
                                 {Instruction::LShr, Op::kLShr},
                                 {Instruction::AShr, Op::kAShr},
                                 {Instruction::And, Op::kAnd},
                                 {Instruction::Or, Op::kOr},
                                 {Instruction::Xor, Op::kXor},
                                 {Instruction::FAdd, Op::kFAdd},
                                 {Instruction::FSub, Op::kFSub},
                                 {Instruction::FMul, Op::kFMul},
                                 {Instruction::FDiv, Op::kFDiv},
                                 {Instruction::FNeg, Op::kFNeg},
                                 {Instruction::Select, Op::kSelect},
                                 {Instruction::SExt, Op::kSExt},
                                 {Instruction::BitCast, Op::kBitcast},
                                 {Instruction::FPToSI, Op::kFloatToSigned},
                                 {Instruction::FPToUI, Op::kFloatToUnsigned},
                                 {Instruction::SIToFP, Op::kSignedToFloat},
                                 {Instruction::UIToFP, Op::kUnsignedToFloat},
                                 {Instruction::FPExt, Op::kFloatToFloat},
                                 {Instruction::FPTrunc, Op::kFloatToFloat}};
  static const auto* const kIntrinsics =
      new std::map<unsigned, Op>{{intrinsic::fma, Op::kFma},           {intrinsic::fmuladd, Op::kFma},
                                 {intrinsic::sqrt, Op::kSqrt},         {intrinsic::fabs, Op::kFAbs},
                                 {intrinsic::copysign, Op::kCopySign}, {intrinsic::floor, Op::kFloor},
                                 {intrinsic::ceil, Op::kCeil},         {intrinsic::trunc, Op::kRoundToZero},
                                 {intrinsic::rint, Op::kRoundEven},    {intrinsic::minnum, Op::kFMin},
                                 {intrinsic::maxnum, Op::kFMax},       {intrinsic::minimumnum, Op::kFMin},
                                 {intrinsic::maximumnum, Op::kFMax},   {intrinsic::smin, Op::kSMin},
                                 {intrinsic::smax, Op::kSMax},         {intrinsic::umin, Op::kUMin},
                                 {intrinsic::umax, Op::kUMax}};
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  const auto& table = call != nullptr ? *kIntrinsics : *kOperators;
  const auto found = table.find(call != nullptr ? call->getIntrinsicID() : instruction.getOpcode());
  return found != table.end() ? std::optional(found->second) : std::nullopt;
}

Number Compare(llvm::CmpInst::Predicate predicate, Number a, Number b) {
  using llvm::CmpInst;
  switch (predicate) {
    case CmpInst::ICMP_EQ:
    case CmpInst::FCMP_OEQ: return a.Equals(b);
    case CmpInst::ICMP_SLT:
    case CmpInst::FCMP_OLT: return a < b;
    case CmpInst::ICMP_SGT:
    case CmpInst::FCMP_OGT: return b < a;
    case CmpInst::ICMP_ULT: return a.Apply(Op::kULt, b);
    case CmpInst::ICMP_UGT: return b.Apply(Op::kULt, a);
    case CmpInst::FCMP_OLE: return a.Apply(Op::kFLe, b);
    case CmpInst::FCMP_OGE: return b.Apply(Op::kFLe, a);
    case CmpInst::FCMP_ONE: return (a < b) | (b < a);
    case CmpInst::FCMP_ORD: return a.Equals(a) & b.Equals(b);
    case CmpInst::FCMP_TRUE: return a.With(a.Builder().Bool(true));
    default: return !Compare(CmpInst::getInversePredicate(predicate), a, b);
  }
}

Number IsOfClass(Number x, std::uint64_t classes) {
  const Format format(x.Type());
  const Number magnitude = Magnitude(x);
  const auto wanted = [&](llvm::FPClassTest test) { return x.With(x.Builder().Bool((classes & test) != 0)); };
  const auto by_sign = [&](llvm::FPClassTest test) {
    return Select(x.Bits() < 0, wanted(test & llvm::fcNegative), wanted(test & llvm::fcPositive));
  };
  const Number small = Select(magnitude.Equals(0), by_sign(llvm::fcZero), by_sign(llvm::fcSubnormal));
  const Number finite = Select(magnitude < format.LeastNormal(), small, by_sign(llvm::fcNormal));
  return Select(magnitude < format.Infinity(), finite,
                Select(magnitude.Equals(format.Infinity()), by_sign(llvm::fcInf), wanted(llvm::fcNan)));
}

/// Tables are indexed by these, so a NaN must give 0.
Number Saturate(Number x, Type type) {
  const auto most = static_cast<std::int64_t>(ir::Identity(ir::Combiner::kMin, type));
  const Number limit = x.Like(static_cast<double>(most) + 1);
  const Number value = x.Convert(Op::kFloatToSigned, type);
  const Number beyond = Select(x > 0, most, Select(x < 0, -most - 1, value.Like(0)));
  return Select(x.Apply(Op::kFAbs) < limit, value, beyond);
}

class Importer {
 public:
  explicit Importer(llvm::Function& function) : function_(function), dominators_(function) {
    for (const BasicBlock* block : llvm::ReversePostOrderTraversal(&function))
      order_.emplace(block, order_.size());
  }

  Routine Run() && {
    for (const llvm::Argument& argument : function_.args())
      routine_.parameters.push_back(values_[&argument] = routine_.kernel.NewRegister(TypeOf(argument)));
    routine_.result = b_.Block({TypeOf(*function_.getArg(0))}, [&](ir::Label end) {
      end_ = end;
      WriteTree(function_.getEntryBlock());
    })[0];
    return std::move(routine_);
  }

 private:
  struct Place {
    int object;
    Number offset;
  };

  bool IsBackward(const BasicBlock* from, const BasicBlock* to) const {
    return order_.at(from) >= order_.at(to);
  }
  auto CountWaysIn(const BasicBlock& block, bool backward) const {
    return llvm::count_if(llvm::predecessors(&block),
                          [&](const BasicBlock* from) { return IsBackward(from, &block) == backward; });
  }

  ir::Regs Phis(const BasicBlock& block) {
    ir::Regs regs;
    for (const llvm::PHINode& phi : block.phis()) regs.push_back(values_.at(&phi));
    return regs;
  }
  void SetPhis(const BasicBlock& block, const ir::Regs& regs) {
    for (const auto& [phi, reg] : llvm::zip(block.phis(), regs)) values_[&phi] = reg;
  }

  /// Writes the block and all that it dominates. Its phis have their first values.
  void WriteTree(const BasicBlock& block) {
    if (CountWaysIn(block, true) == 0) return WriteCode(block);
    b_.Loop(Phis(block), {}, [&](ir::Label loop, const ir::Regs& parameters) {
      loops_[&block] = loop;
      SetPhis(block, parameters);
      WriteCode(block);
    });
    LeaveWithAnything();
  }

  void WriteCode(const BasicBlock& block) {
    for (const Instruction& instruction : block) {
      const llvm::Type* type = instruction.getType();
      if (!llvm::isa<llvm::PHINode>(instruction) && !type->isVoidTy() && !type->isPointerTy())
        values_[&instruction] = Compute(instruction).Get();
    }
    std::vector<const BasicBlock*> merges;
    for (const auto* child : dominators_[&block]->children()) {
      if (CountWaysIn(*child->getBlock(), false) > 1) merges.push_back(child->getBlock());
    }
    std::ranges::sort(merges, {}, [&](const BasicBlock* merge) { return order_.at(merge); });
    WriteWithin(block, merges);
  }

  void WriteWithin(const BasicBlock& block, std::span<const BasicBlock*> merges) {
    if (merges.empty()) return WriteTerminator(*block.getTerminator());
    const BasicBlock& last = *merges.back();
    std::vector<Type> types;
    for (const llvm::PHINode& phi : last.phis()) types.push_back(TypeOf(phi));
    SetPhis(last, b_.Block(types, [&](ir::Label label) {
      blocks_[&last] = label;
      WriteWithin(block, merges.first(merges.size() - 1));
    }));
    WriteTree(last);
  }

  void WriteTerminator(const Instruction& last) {
    const auto go_if = [&](Number condition, const BasicBlock* to) {
      b_.When(condition.Get(), [&] { Go(last.getParent(), to); });
    };
    if (const auto* branch = llvm::dyn_cast<llvm::BranchInst>(&last)) {
      if (branch->isConditional()) go_if(Get(branch->getCondition()), branch->getSuccessor(0));
      Go(last.getParent(), branch->getSuccessor(branch->getNumSuccessors() - 1));
    } else if (const auto* choice = llvm::dyn_cast<llvm::SwitchInst>(&last)) {
      for (const auto& one : choice->cases())
        go_if(Get(choice->getCondition()).Equals(Get(one.getCaseValue())), one.getCaseSuccessor());
      Go(last.getParent(), choice->getDefaultDest());
    } else if (llvm::isa<llvm::ReturnInst>(last)) {
      b_.Break(end_, {Get(last.getOperand(0)).Get()});
    } else {
      LeaveWithAnything();
    }
  }

  /// Ends a region whose end is never reached.
  void LeaveWithAnything() { b_.Break(end_, {routine_.parameters[0]}); }

  void Go(const BasicBlock* from, const BasicBlock* to) {
    ir::Regs values;
    for (const llvm::PHINode& phi : to->phis())
      values.push_back(Get(phi.getIncomingValueForBlock(from)).Get());
    if (IsBackward(from, to)) return b_.Continue(loops_.at(to), values);
    if (blocks_.contains(to)) return b_.Break(blocks_.at(to), values);
    SetPhis(*to, values);
    WriteTree(*to);
  }

  Number Get(const llvm::Value* value) {
    if (!llvm::isa<llvm::Constant>(value)) return {b_, values_.at(value)};
    llvm::APInt bits;
    if (const auto* integer = llvm::dyn_cast<llvm::ConstantInt>(value)) bits = integer->getValue();
    if (const auto* real = llvm::dyn_cast<llvm::ConstantFP>(value)) bits = real->getValue().bitcastToAPInt();
    if (llvm::isa<llvm::ConstantExpr>(value)) Refuse(*value);
    return {b_, b_.Const(TypeOf(*value), static_cast<std::int64_t>(bits.getZExtValue()))};
  }

  Number Compute(const Instruction& instruction) {
    const Type type = TypeOf(instruction);
    if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
      const auto [object, offset] = Locate(load->getPointerOperand());
      const auto alignment =
          std::min<std::int64_t>(static_cast<std::int64_t>(load->getAlign().value()), ByteWidth(type));
      return {b_, b_.Emit(Op::kLoad, type, {offset.Get()}, object, alignment)};
    }
    const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    std::vector<Number> in;
    for (const llvm::Value* operand : call != nullptr ? call->args() : instruction.operands())
      in.push_back(Get(operand));
    if (const auto op = OpOf(instruction)) {
      if (instruction.getType()->getScalarSizeInBits() != static_cast<unsigned>(BitWidth(type)))
        Refuse(instruction);
      if (in[0].Type() == Type::kBool && IsFloat(type) && in.size() == 1)
        in[0] = in[0].Resize(Type::kI32, op == Op::kSignedToFloat);
      ir::Regs operands;
      for (const Number operand : in) operands.push_back(operand.Get());
      return {b_, b_.Emit(*op, type, operands)};
    }
    if (const auto* comparison = llvm::dyn_cast<llvm::CmpInst>(&instruction))
      return Compare(comparison->getPredicate(), in[0], in[1]);
    if (call != nullptr) return ComputeIntrinsic(*call, in);
    if (llvm::isa<llvm::FreezeInst, llvm::ZExtInst>(instruction)) return in[0].Resize(type);
    if (!llvm::isa<llvm::TruncInst>(instruction)) Refuse(instruction);
    const Number low =
        in[0] & llvm::maskTrailingOnes<std::uint64_t>(instruction.getType()->getIntegerBitWidth());
    return type == Type::kBool ? !low.Equals(0) : low.Resize(type);
  }

  Number ComputeIntrinsic(const llvm::CallInst& call, const std::vector<Number>& in) {
    const Number x = in[0];
    const auto approximate = [&](ir::MathFunction function) {
      return x.With(b_.Emit(Op::kMath1, x.Type(), {x.Get()}, static_cast<int>(function)));
    };
    switch (call.getIntrinsicID()) {
      case intrinsic::abs: return Select(x < 0, -x, x);
      case intrinsic::ctlz: return x.Apply(Op::kLeadingZeros);
      case intrinsic::fptosi_sat: return Saturate(x, TypeOf(call));
      case intrinsic::is_fpclass:
        return IsOfClass(x, llvm::cast<llvm::ConstantInt>(call.getOperand(1))->getZExtValue());
      case intrinsic::fshl: {
        const int most = BitWidth(x.Type()) - 1;
        return (x << (in[2] & most)) | (in[1] >> 1 >> (x.Like(most) - (in[2] & most)));
      }
      case intrinsic::nvvm_ex2_approx_ftz: return approximate(ir::MathFunction::kExp2);
      case intrinsic::nvvm_lg2_approx_ftz_f: return approximate(ir::MathFunction::kLog2);
      case intrinsic::nvvm_sin_approx_ftz_f: return approximate(ir::MathFunction::kSin);
      case intrinsic::nvvm_cos_approx_ftz_f: return approximate(ir::MathFunction::kCos);
      default: Refuse(call);
    }
  }

  Place Locate(const llvm::Value* pointer) {
    if (const auto* table = llvm::dyn_cast<llvm::GlobalVariable>(pointer))
      return {Table(*table), {b_, b_.I64(0)}};
    const auto* step = llvm::dyn_cast<llvm::GEPOperator>(pointer);
    llvm::SmallMapVector<llvm::Value*, llvm::APInt, 4> indices;
    llvm::APInt bytes(64, 0);
    if (step == nullptr || !step->collectOffset(function_.getDataLayout(), 64, indices, bytes))
      Refuse(*pointer);
    Place place = Locate(step->getPointerOperand());
    for (const auto& [index, stride] : indices)
      place.offset = place.offset + Get(index).Resize(Type::kI64, true) * stride.getSExtValue();
    return {place.object, place.offset + bytes.getSExtValue()};
  }

  int Table(const llvm::GlobalVariable& table) {
    const auto [known, is_new] = tables_.try_emplace(&table, routine_.kernel.objects.size());
    if (!is_new) return known->second;
    const llvm::Constant* bytes = llvm::ReadByteArrayFromGlobal(&table, 0);
    if (bytes == nullptr || !llvm::isa<llvm::ConstantDataArray>(bytes)) Refuse(table);
    const llvm::StringRef data = llvm::cast<llvm::ConstantDataArray>(bytes)->getRawDataValues();
    return routine_.kernel.AddObject({.kind = ir::ObjectKind::kConstant,
                                      .size = static_cast<std::int64_t>(data.size()),
                                      .alignment = 16,
                                      .data = data.str()});
  }

  llvm::Function& function_;
  llvm::DominatorTree dominators_;
  std::map<const BasicBlock*, std::size_t> order_;  ///< Reverse postorder.
  Routine routine_;
  ir::Builder b_{routine_.kernel, routine_.kernel.body};
  ir::Label end_ = 0;
  std::map<const BasicBlock*, ir::Label> blocks_;  ///< The `block` that each follows.
  std::map<const BasicBlock*, ir::Label> loops_;
  std::map<const llvm::Value*, ir::Reg> values_;
  std::map<const llvm::GlobalVariable*, int> tables_;
};

}  // namespace

Routine FromLlvm(llvm::Function& function) { return Importer(function).Run(); }

}  // namespace pbricks::codegen::shader

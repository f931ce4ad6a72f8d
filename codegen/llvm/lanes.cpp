#include "codegen/llvm/lanes.hpp"

#include <llvm/IR/MDBuilder.h>

namespace pbricks::codegen {
namespace {

ir::Uniformity Analyze(const ir::Kernel& kernel, int lanes) {
  if (lanes == 1) {
    return {std::vector(kernel.registers.size(), ir::kUniform), std::vector<bool>(kernel.labels),
            std::vector<bool>(kernel.labels)};
  }
  return ir::FindUniformity(kernel, [](const ir::Instruction& source) -> ir::Stride {
    return source.op == ir::Op::kWorker || source.op == ir::Op::kLane ? 1 : 0;
  });
}

}  // namespace

Lanes::Lanes(const Program& program, llvm::Function& function)
    : program_(program),
      function_(function),
      builder_(llvm::BasicBlock::Create(function.getContext(), "entry", &function)),
      count_(program.target.isa == Isa::kCpu ? program.workers : 1),
      definitions_(program.kernel),
      uniformity_(Analyze(program.kernel, count_)),
      values_(program.kernel.registers.size()),
      mask_(llvm::Constant::getAllOnesValue(VectorType(builder_.getInt1Ty()))) {
  llvm::FastMathFlags flags;

  if (program.math == MathMode::kFast) {
    flags.setAllowContract();
    flags.setAllowReassoc();
    flags.setAllowReciprocal();
    flags.setApproxFunc();
    flags.setNoSignedZeros();
  }
  builder_.setFastMathFlags(flags);
}

llvm::Type* Lanes::ScalarType(ir::Type type) {
  switch (type) {
    case ir::Type::kF16: return builder_.getHalfTy();
    case ir::Type::kF32: return builder_.getFloatTy();
    case ir::Type::kF64: return builder_.getDoubleTy();
    default: return builder_.getIntNTy(ir::BitWidth(type));
  }
}

llvm::Type* Lanes::TypeOf(ir::Reg reg) {
  llvm::Type* scalar = ScalarType(Kernel().TypeOf(reg));
  return IsVarying(reg) ? VectorType(scalar) : scalar;
}

llvm::Constant* Lanes::Steps(llvm::Type* type, std::int64_t step) const {
  std::vector<llvm::Constant*> steps(count_);
  for (int lane = 0; lane < count_; ++lane) {
    steps[lane] = llvm::ConstantInt::get(
        type, llvm::APInt(64, static_cast<ir::Bits>(step) * lane).trunc(type->getIntegerBitWidth()));
  }
  return llvm::ConstantVector::get(steps);
}

llvm::Value* Lanes::Vector(ir::Reg reg) {
  const ir::Stride stride = uniformity_.strides[reg];
  if (!stride) return values_[reg];
  llvm::Value* splat = builder_.CreateVectorSplat(count_, values_[reg]);
  return *stride == 0 ? splat : builder_.CreateAdd(splat, Steps(values_[reg]->getType(), *stride));
}

void Lanes::Set(ir::Reg reg, llvm::Value* value) {
  values_[reg] =
      IsVarying(reg) && !value->getType()->isVectorTy() ? builder_.CreateVectorSplat(count_, value) : value;
}

bool Lanes::AllActive() const {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(mask_);
  return constant != nullptr && constant->isAllOnesValue();
}

llvm::Value* Lanes::Bits(llvm::Value* mask) {
  return builder_.CreateBitCast(mask, builder_.getIntNTy(count_));
}

llvm::Value* Lanes::FirstActive() {
  llvm::Value* bits = builder_.CreateZExt(Bits(mask_), builder_.getInt64Ty());
  return builder_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, builder_.getTrue());
}

llvm::AllocaInst* Lanes::NewSlot(llvm::Type* type) {
  llvm::BasicBlock& entry = function_.getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

llvm::BasicBlock* Lanes::NewBlock(const char* name) {
  return llvm::BasicBlock::Create(function_.getContext(), name, &function_);
}

void Lanes::Either(llvm::Value* condition, llvm::function_ref<void()> yes, llvm::function_ref<void()> no) {
  llvm::BasicBlock* yes_block = NewBlock("usual");
  llvm::BasicBlock* no_block = NewBlock("unusual");
  llvm::BasicBlock* after = NewBlock("after");
  builder_.CreateCondBr(condition, yes_block, no_block,
                        llvm::MDBuilder(function_.getContext()).createBranchWeights(15, 1));
  for (const auto& [block, side] : {std::pair(yes_block, yes), std::pair(no_block, no)}) {
    builder_.SetInsertPoint(block);
    side();
    builder_.CreateBr(after);
  }
  builder_.SetInsertPoint(after);
}

llvm::Value* Lanes::ForEachActive(llvm::ArrayRef<llvm::Value*> vectors, llvm::Type* result,
                                  llvm::function_ref<llvm::Value*(llvm::ArrayRef<llvm::Value*>)> body) {
  llvm::SmallVector<llvm::Value*> parts;
  for (llvm::Value* vector : vectors) {
    parts.push_back(NewSlot(vector->getType()));
    builder_.CreateStore(vector, parts.back());
  }
  llvm::Value* results = result != nullptr ? NewSlot(VectorType(result)) : nullptr;
  llvm::Value* active = builder_.CreateZExt(Bits(mask_), builder_.getInt64Ty());
  llvm::BasicBlock* before = builder_.GetInsertBlock();
  llvm::BasicBlock* loop = NewBlock("lane");
  llvm::BasicBlock* after = NewBlock("lanes_done");
  builder_.CreateBr(loop);

  builder_.SetInsertPoint(loop);
  llvm::PHINode* left = builder_.CreatePHI(active->getType(), 2);
  llvm::Value* lane = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, left, builder_.getTrue());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    llvm::Type* type = vectors[i]->getType()->getScalarType();
    parts[i] = builder_.CreateLoad(type, builder_.CreateGEP(type, parts[i], lane));
  }
  llvm::Value* value = body(parts);
  if (results != nullptr) builder_.CreateStore(value, builder_.CreateGEP(result, results, lane));
  llvm::Value* rest = builder_.CreateAnd(left, builder_.CreateSub(left, builder_.getInt64(1)));
  left->addIncoming(active, before);
  left->addIncoming(rest, builder_.GetInsertBlock());
  llvm::MDNode* rolled = llvm::MDNode::getDistinct(
      function_.getContext(),
      {nullptr, llvm::MDNode::get(function_.getContext(),
                                  llvm::MDString::get(function_.getContext(), "llvm.loop.unroll.disable"))});
  rolled->replaceOperandWith(0, rolled);
  builder_.CreateCondBr(builder_.CreateIsNotNull(rest), loop, after)
      ->setMetadata(llvm::LLVMContext::MD_loop, rolled);

  builder_.SetInsertPoint(after);
  return results != nullptr ? builder_.CreateLoad(VectorType(result), results) : nullptr;
}

}  // namespace pbricks::codegen

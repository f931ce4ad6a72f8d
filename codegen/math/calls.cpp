#include "codegen/math/calls.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

namespace pbricks::codegen {
namespace {

llvm::Function* Declare(llvm::IRBuilderBase& builder, const std::string& name, Operands operands) {
  llvm::Module* module = builder.GetInsertBlock()->getModule();
  if (llvm::Function* known = module->getFunction(name)) return known;
  llvm::Type* type = operands[0]->getType();
  const llvm::SmallVector<llvm::Type*, 2> parameters(operands.size(), type);
  auto* function = llvm::Function::Create(llvm::FunctionType::get(type, parameters, false),
                                          llvm::GlobalValue::ExternalLinkage, name, module);
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  function->setNoSync();
  return function;
}

llvm::Value* Piece(llvm::IRBuilderBase& builder, llvm::Value* whole, unsigned first, unsigned lanes) {
  if (!whole->getType()->isVectorTy()) return lanes == 1 ? whole : builder.CreateVectorSplat(lanes, whole);
  if (lanes == 1) return builder.CreateExtractElement(whole, first);
  llvm::SmallVector<int, 16> mask;
  for (unsigned lane = 0; lane < lanes; ++lane) {
    mask.push_back(static_cast<int>((first + lane) % LaneCount(whole)));
  }
  return builder.CreateShuffleVector(whole, mask);
}

llvm::Value* Join(llvm::IRBuilderBase& builder, llvm::Type* type, Operands pieces) {
  if (pieces[0]->getType() == type) return pieces[0];
  if (!type->isVectorTy()) return builder.CreateExtractElement(pieces[0], std::uint64_t{0});
  if (!pieces[0]->getType()->isVectorTy()) {
    llvm::Value* whole = llvm::PoisonValue::get(type);
    for (std::size_t lane = 0; lane < pieces.size(); ++lane) {
      whole = builder.CreateInsertElement(whole, pieces[lane], lane);
    }
    return whole;
  }
  if (pieces.size() > 1) return llvm::concatenateVectors(builder, pieces);
  const unsigned lanes = llvm::cast<llvm::FixedVectorType>(type)->getNumElements();
  return builder.CreateShuffleVector(pieces[0], llvm::createSequentialMask(0, lanes, 0));
}

}  // namespace

unsigned LaneCount(const llvm::Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector != nullptr ? vector->getNumElements() : 1;
}

llvm::Value* CallPure(llvm::IRBuilderBase& builder, const std::string& name, Operands operands) {
  return builder.CreateCall(Declare(builder, name, operands), operands);
}

llvm::Value* CallHelper(llvm::IRBuilderBase& builder, const std::string& name, Operands operands,
                        MathEmitter body) {
  const std::string full_name =
      "pbricks_" + name + "_" + std::to_string(operands[0]->getType()->getScalarSizeInBits()) + "x" +
      (operands[0]->getType()->isVectorTy() ? std::to_string(LaneCount(operands[0])) : "");
  llvm::Function* helper = Declare(builder, full_name, operands);
  if (helper->isDeclaration()) {
    helper->setLinkage(llvm::GlobalValue::InternalLinkage);
    // Vectors are passed in the registers that the target's attributes allow.
    const llvm::Function* caller = builder.GetInsertBlock()->getParent();
    for (const char* key :
         {"target-cpu", "target-features", "min-legal-vector-width", "prefer-vector-width"}) {
      if (caller->hasFnAttribute(key)) helper->addFnAttr(caller->getFnAttribute(key));
    }
    llvm::IRBuilder<> inner(llvm::BasicBlock::Create(builder.getContext(), "", helper));
    llvm::SmallVector<llvm::Value*, 2> parameters;
    // An idle lane may be poison, and branching on that is undefined.
    for (llvm::Argument& parameter : helper->args()) parameters.push_back(inner.CreateFreeze(&parameter));
    inner.CreateRet(body(inner, parameters));
  }
  return builder.CreateCall(helper, operands);
}

llvm::Value* InPieces(llvm::IRBuilderBase& builder, unsigned lanes, Operands operands, MathEmitter emit) {
  llvm::SmallVector<llvm::Value*, 8> results;
  for (unsigned first = 0; first < LaneCount(operands[0]); first += lanes) {
    llvm::SmallVector<llvm::Value*, 2> pieces;
    for (llvm::Value* operand : operands) pieces.push_back(Piece(builder, operand, first, lanes));
    results.push_back(emit(builder, pieces));
  }
  return Join(builder, operands[0]->getType(), results);
}

}  // namespace pbricks::codegen

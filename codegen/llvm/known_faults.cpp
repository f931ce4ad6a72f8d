#include "codegen/llvm/known_faults.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Pass.h>

namespace pbricks::codegen {
namespace {

using llvm::StringRef;

/// LLVM names its PTX registers by their width. 0 for an operand that is no register.
int RegisterBits(StringRef operand) {
  if (operand.starts_with("%rd")) return 64;
  if (operand.starts_with("%rs")) return 16;
  return operand.starts_with("%r") ? 32 : 0;
}

/// `line` has the form `st.global.v2.b8 [address], {%r1, %r2};`.
std::string GuardStore(StringRef line) {
  int stored_bits = 0;
  const StringRef type = line.split('[').first.rtrim().rsplit('.').second;
  if (type.empty() || type.drop_front().getAsInteger(10, stored_bits)) return line.str();
  const std::size_t values = line.find(']') + 1;
  std::string moves;
  std::string store = line.take_front(values).str();
  StringRef rest = line.drop_front(values);
  for (std::size_t at = 0; (at = rest.find('%')) != StringRef::npos;) {
    const StringRef name = rest.slice(at, rest.find_first_of(",};", at));
    std::string source = name.str();
    if (RegisterBits(name) > stored_bits) {
      const std::string bits = ".b" + std::to_string(RegisterBits(name)) + " ";
      source = "%bits" + std::to_string(rest.size());
      moves += (" .reg " + llvm::Twine(bits) + source + "; mov" + bits + source + ", " + name + ";").str();
    }
    store += (rest.take_front(at) + source).str();
    rest = rest.drop_front(at + name.size());
  }
  return moves.empty() ? line.str() : ("\t{" + llvm::Twine(moves) + store + rest + "\n\t}").str();
}

llvm::Value* HiddenZero(llvm::IRBuilderBase& builder, llvm::Type* type) {
  const unsigned bits = type->getScalarSizeInBits();
  llvm::Type* word = builder.getIntNTy(std::max(bits, 32U));
  llvm::CallInst* call = builder.CreateCall(
      llvm::InlineAsm::get(llvm::FunctionType::get(word, {word}, false), "", "=v,0", false),
      {llvm::ConstantInt::get(word, 0)});
  call->setDoesNotAccessMemory();
  llvm::Value* zero =
      builder.CreateBitCast(builder.CreateTrunc(call, builder.getIntNTy(bits)), type->getScalarType());
  const auto* vector = llvm::dyn_cast<llvm::VectorType>(type);
  return vector != nullptr ? builder.CreateVectorSplat(vector->getElementCount(), zero) : zero;
}

llvm::Constant* WithOtherZeros(llvm::Constant* bound) {
  if (const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(bound->getType())) {
    llvm::SmallVector<llvm::Constant*> lanes;
    for (unsigned lane = 0; lane < vector->getNumElements(); ++lane) {
      llvm::Constant* element = bound->getAggregateElement(lane);
      if (element == nullptr) return bound;
      lanes.push_back(WithOtherZeros(element));
    }
    return llvm::ConstantVector::get(lanes);
  }
  const auto* real = llvm::dyn_cast<llvm::ConstantFP>(bound);
  return real != nullptr && real->isZero() ? llvm::ConstantFP::getZero(bound->getType(), !real->isNegative())
                                           : bound;
}

/// `x > 0 ? x : 0` is common, and the hardware's maximum gives just that.
bool IsPositivePart(const llvm::SelectInst& choice) {
  using namespace llvm::PatternMatch;  // NOLINT(google-build-using-namespace)
  return match(&choice, m_Select(m_SpecificFCmp(llvm::CmpInst::FCMP_OGT, m_Value(), m_PosZeroFP()), m_Value(),
                                 m_PosZeroFP()));
}

class PassesWithoutMachineCse final : public llvm::legacy::PassManager {
 public:
  void add(llvm::Pass* pass) override {
    std::unique_ptr<llvm::Pass> owned(pass);
    if (pass->getPassID() != &llvm::MachineCSELegacyID) PassManager::add(owned.release());
  }
};

}  // namespace

std::string GuardNarrowStores(std::string_view ptx) {
  std::string guarded;
  for (const StringRef line : llvm::split(StringRef(ptx).rtrim('\n'), '\n')) {
    guarded += line.ltrim().starts_with("st.") ? GuardStore(line) : line.str();
    guarded += '\n';
  }
  return guarded;
}

void HideZeroAddends(llvm::Module& module) {
  using namespace llvm::PatternMatch;  // NOLINT(google-build-using-namespace)
  for (llvm::Function& function : module) {
    for (llvm::Instruction& sum : llvm::instructions(function)) {
      const bool adds = sum.getOpcode() == llvm::Instruction::FAdd ||
                        sum.getOpcode() == llvm::Instruction::FSub ||
                        match(&sum, m_Intrinsic<llvm::Intrinsic::fma>());
      if (!adds) continue;
      llvm::IRBuilder<> builder(&sum);
      for (llvm::Use& operand : sum.operands()) {
        if (match(operand.get(), m_PosZeroFP())) operand.set(HiddenZero(builder, operand->getType()));
      }
    }
  }
}

void KeepChoicesOfZero(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* choice = llvm::dyn_cast<llvm::SelectInst>(&instruction);
      auto* test = choice != nullptr ? llvm::dyn_cast<llvm::FCmpInst>(choice->getCondition()) : nullptr;
      if (test == nullptr || !choice->getType()->isFPOrFPVectorTy()) continue;
      if (choice->hasNoSignedZeros() || IsPositivePart(*choice)) continue;
      for (const unsigned side : {0U, 1U}) {
        auto* bound = llvm::dyn_cast<llvm::Constant>(test->getOperand(side));
        if (bound == nullptr || !llvm::is_contained(choice->operand_values(), bound)) continue;
        llvm::Constant* other = WithOtherZeros(bound);
        if (other == bound) continue;
        // Another choice on the same comparison may need it as it is.
        llvm::Instruction* own = test->clone();
        own->setOperand(side, other);
        own->insertAfter(test->getIterator());
        choice->setCondition(own);
      }
    }
  }
}

std::unique_ptr<llvm::legacy::PassManager> SoundBackEndPasses(const Target& target) {
  if (target.isa == Isa::kAmdgcn && target.architecture.starts_with("gfx9"))
    return std::make_unique<PassesWithoutMachineCse>();
  return std::make_unique<llvm::legacy::PassManager>();
}

}  // namespace pbricks::codegen

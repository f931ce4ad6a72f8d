#include "frontend/host_options.hpp"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

#include "frontend/builtins.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

bool IsSanitizerHandler(const BasicBlock* block) {
  return any_of(*block, [](const Instruction& instruction) {
    const auto* call = dyn_cast<CallBase>(&instruction);
    if (call == nullptr) return false;
    const StringRef name = call->getCalledOperand()->getName();
    return name.starts_with("__ubsan_handle_") || name == "llvm.ubsantrap";
  });
}

void SkipSanitizerChecks(Function& function) {
  for (BranchInst* branch : All<BranchInst>(function)) {
    if (!branch->isConditional()) continue;
    for (const unsigned side : {0U, 1U}) {
      if (!IsSanitizerHandler(branch->getSuccessor(side))) continue;
      branch->setCondition(ConstantInt::getBool(function.getContext(), side == 1));
    }
  }
  removeUnreachableBlocks(function);
}

/// An assembler statement without instructions only hides a value from the optimiser.
void RemoveEmptyAssembly(CallInst& call) {
  const StringRef text = StringRef(cast<InlineAsm>(call.getCalledOperand())->getAsmString()).trim();
  if (!text.empty() && (!text.starts_with("#") || text.contains('\n'))) return;
  if (call.getType()->isVoidTy()) return Replace(call, nullptr);
  if (call.arg_size() == 1 && call.getArgOperand(0)->getType() == call.getType())
    Replace(call, call.getArgOperand(0));
}

void RemoveHint(CallInst& call) {
  if (call.isInlineAsm()) return RemoveEmptyAssembly(call);
  const StringRef name = call.getCalledOperand()->getName();
  constexpr std::array<StringRef, 5> kObservers = {"llvm.instrprof.", "__sanitizer_", "__asan_", "__hwasan_",
                                                   "__cyg_profile_func_"};
  if (call.use_empty() && any_of(kObservers, [&](StringRef prefix) { return name.starts_with(prefix); }))
    return Replace(call, nullptr);
  // The constructors and destructor of std::allocator<char> are empty, and only libstdc++ has them.
  if (name.starts_with("_ZNSaIcEC") || name.starts_with("_ZNSaIcED")) return Replace(call, nullptr);
  switch (call.getIntrinsicID()) {
    case Intrinsic::assume:
    case Intrinsic::lifetime_start:
    case Intrinsic::lifetime_end:
    case Intrinsic::invariant_start:
    case Intrinsic::invariant_end:
    case Intrinsic::experimental_noalias_scope_decl:
    case Intrinsic::fake_use:
    case Intrinsic::prefetch:
    case Intrinsic::sideeffect:
    case Intrinsic::pseudoprobe:
    case Intrinsic::var_annotation:
      return Replace(call, call.getType()->isVoidTy() ? nullptr : PoisonValue::get(call.getType()));
    case Intrinsic::expect:
    case Intrinsic::expect_with_probability:
    case Intrinsic::launder_invariant_group:
    case Intrinsic::strip_invariant_group:
    case Intrinsic::arithmetic_fence:
    case Intrinsic::ptr_annotation: return Replace(call, call.getArgOperand(0));
    case Intrinsic::is_constant: return Replace(call, ConstantInt::getFalse(call.getType()));
    case Intrinsic::objectsize:
      return Replace(call,
                     ConstantInt::getSigned(call.getType(), ConstantOf(call.getArgOperand(1)) == 0 ? -1 : 0));
    default: break;
  }
}

/// The same operation in the default environment, which is the one that kernels run in.
void Unconstrain(ConstrainedFPIntrinsic& call) {
  Builder builder(&call);
  const SmallVector<Value*> operands(call.args().begin(),
                                     call.args().begin() + call.getNonMetadataArgCount());
  if (auto* comparison = dyn_cast<ConstrainedFPCmpIntrinsic>(&call))
    return Replace(call, builder.CreateFCmp(comparison->getPredicate(), operands[0], operands[1]));
  const auto instruction = [&](unsigned opcode) {
    return Instruction::isCast(opcode)
               ? builder.CreateCast(static_cast<Instruction::CastOps>(opcode), operands[0], call.getType())
               : builder.CreateNAryOp(opcode, operands);
  };
  switch (call.getIntrinsicID()) {
#define CMP_INSTRUCTION(name, operand_count, rounds, constrained, node)
#define INSTRUCTION(name, operand_count, rounds, constrained) \
  case Intrinsic::constrained: return Replace(call, instruction(Instruction::name));
#define FUNCTION(name, operand_count, rounds, constrained) \
  case Intrinsic::constrained:                             \
    return Replace(call, builder.CreateIntrinsic(call.getType(), Intrinsic::name, operands));
#include <llvm/IR/ConstrainedOps.def>
    default: break;
  }
}

/// What -ftrivial-auto-var-init=pattern stores would look like a pointer to the host.
bool IsAutomaticInitialization(const Instruction& instruction) {
  const MDNode* notes = instruction.getMetadata(LLVMContext::MD_annotation);
  return notes != nullptr && isa<StoreInst, MemIntrinsic>(instruction) &&
         any_of(notes->operands(), [](const MDOperand& note) { return note.equalsStr("auto-init"); });
}

void StripOptions(Instruction& instruction) {
  instruction.dropUnknownNonDebugMetadata({LLVMContext::MD_loop, LLVMContext::MD_dereferenceable});
  if (isa<FPMathOperator>(instruction)) instruction.copyFastMathFlags(FastMathFlags());
  if (auto* load = dyn_cast<LoadInst>(&instruction)) load->setVolatile(false);
  if (auto* store = dyn_cast<StoreInst>(&instruction)) store->setVolatile(false);
  if (auto* memory = dyn_cast<MemIntrinsic>(&instruction)) {
    memory->setVolatile(ConstantInt::getFalse(instruction.getContext()));
  } else if (auto* call = dyn_cast<CallInst>(&instruction); call != nullptr && !call->isInlineAsm()) {
    call->setAttributes({});
    call->setCallingConv(CallingConv::C);
    call->setTailCallKind(CallInst::TCK_None);
  }
}

}  // namespace

void RemoveHostOptions(Function& function) {
  for (Instruction* instruction : All(function)) {
    if (IsAutomaticInitialization(*instruction)) {
      instruction->eraseFromParent();
    } else if (auto* strict = dyn_cast<ConstrainedFPIntrinsic>(instruction)) {
      Unconstrain(*strict);
    } else if (auto* call = dyn_cast<CallInst>(instruction)) {
      RemoveHint(*call);
    }
  }
  SkipSanitizerChecks(function);
  for (Instruction& instruction : instructions(function)) StripOptions(instruction);
}

}  // namespace pbricks::frontend

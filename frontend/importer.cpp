#include "frontend/importer.hpp"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/IntrinsicInst.h>

#include "frontend/builtins.hpp"
#include "frontend/source.hpp"
#include "frontend/support_bitcode.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

// Source locations stay shared with the user's module.
const RemapFlags kRemap = RF_NoModuleLevelChanges | RF_IgnoreMissingLocals;

/// With -fsemantic-interposition LLVM takes nearly everything for replaceable, but C++ has one definition.
bool MayBeReplaced(const GlobalValue& global) {
  return GlobalValue::isInterposableLinkage(global.getLinkage());
}

}  // namespace

bool ReadsVariableArguments(const Function& function) {
  return function.isVarArg() && any_of(instructions(function), IsaPred<VAStartInst>);
}

bool JumpsToAddresses(const Function& function) {
  return any_of(function, [](const BasicBlock& block) {
    return block.hasAddressTaken() || isa<CallBrInst>(block.getTerminator());
  });
}

Function* Importer::Declare(Function& original) {
  return cast<Function>(MapValue(&original, map_, kRemap, nullptr, this));
}

Function* Importer::Support(StringRef name) {
  if (support_ == nullptr) {
    auto parsed =
        getLazyBitcodeModule(MemoryBufferRef(SupportBitcode(), "support"), unit_.module->getContext());
    if (!parsed) throw std::runtime_error(toString(parsed.takeError()));
    support_ = std::move(*parsed);
    GlobalVariable* for_aarch64 = support_->getGlobalVariable("pbricks_for_aarch64");
    for_aarch64->setInitializer(
        ConstantInt::get(for_aarch64->getValueType(), unit_.module->getTargetTriple().isAArch64() ? 1 : 0));
  }
  Function* function = support_->getFunction(("pbricks_" + name).str());
  return function == nullptr ? nullptr : Declare(*function);
}

bool Importer::IsVisible(const Function& function) const {
  const Function* original = Original(function);
  if (original == nullptr || original->isDeclaration()) return false;
  if (MayBeReplaced(*original) || JumpsToAddresses(*original)) return false;
  // One that never returns may need its arguments only for a message, which is dropped.
  if (ReadsVariableArguments(*original) && any_of(instructions(*original), IsaPred<ReturnInst>)) return false;
  // Clang offers the bodies of the C and C++ libraries' own functions only when it optimises.
  return !original->hasAvailableExternallyLinkage() || original->hasFnAttribute(Attribute::AlwaysInline) ||
         !IsLibraryCode(unit_, *original);
}

void Importer::Define(Function& function) {
  Function& original = *originals_.lookup(&function);
  if (Error error = original.materialize()) throw std::runtime_error(toString(std::move(error)));
  for (Argument& argument : original.args()) map_[&argument] = function.getArg(argument.getArgNo());
  for (BasicBlock& block : original) {
    BasicBlock* copy = BasicBlock::Create(function.getContext(), "", &function);
    map_[&block] = copy;
    for (Instruction& instruction : block) {
      Instruction* clone = instruction.clone();
      clone->setMetadata(LLVMContext::MD_DIAssignID, nullptr);
      clone->insertInto(copy, copy->end());
      map_[&instruction] = clone;
    }
  }
  function.setSubprogram(original.getSubprogram());
  ValueMapper mapper(map_, kRemap, nullptr, this);
  for (Instruction& instruction : instructions(function)) mapper.remapInstruction(instruction);
  for (Instruction& instruction : instructions(original)) map_.erase(&instruction);
  while (!pending_.empty()) {
    GlobalVariable* variable = pending_.back();
    pending_.pop_back();
    cast<GlobalVariable>(map_[variable])->setInitializer(mapper.mapConstant(*variable->getInitializer()));
  }
}

Value* Importer::materialize(Value* value) {
  if (auto* alias = dyn_cast<GlobalAlias>(value)) {
    GlobalObject* target = alias->getAliaseeObject();
    if (Value* known = map_.lookup(target)) return known;
    Value* copy = materialize(target);
    map_[target] = copy;
    return copy;
  }
  if (auto* variable = dyn_cast<GlobalVariable>(value)) return ImportVariable(*variable);
  auto* global = dyn_cast<GlobalValue>(value);
  if (global == nullptr) return nullptr;
  auto* type = cast<FunctionType>(global->getValueType());
  Function* copy = unit_.module->getFunction(global->getName());
  if (copy != nullptr && copy->isIntrinsic()) return copy;
  copy = Function::Create(type, Function::ExternalLinkage, global->getName(), *unit_.module);
  if (global->hasExternalWeakLinkage()) copy->setLinkage(global->getLinkage());
  if (auto* original = dyn_cast<Function>(global)) originals_[copy] = original;
  return copy;
}

Value* Importer::ImportVariable(GlobalVariable& original) {
  if (original.isConstant() && original.hasInitializer() && !MayBeReplaced(original) &&
      !original.isExternallyInitialized()) {
    auto* copy = new GlobalVariable(*unit_.module, original.getValueType(), true, GlobalValue::PrivateLinkage,
                                    PoisonValue::get(original.getValueType()), original.getName());
    copy->setAlignment(unit_.Layout().getPreferredAlign(&original));
    pending_.push_back(&original);
    return copy;
  }
  Storage storage{{.kind = ir::ObjectKind::kHost}, &original};
  if (original.getValueType()->isSized())
    storage.object.size = unit_.Layout().getTypeAllocSize(original.getValueType());
  GlobalVariable* copy = CreateStorage(unit_, std::move(storage));
  copy->setName(original.getName());
  if (original.hasExternalWeakLinkage()) copy->setLinkage(original.getLinkage());
  return copy;
}

}  // namespace pbricks::frontend

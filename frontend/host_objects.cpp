// Makes an object of everything that a kernel reaches from its closure, its constants and the globals
// by following references at constant offsets. The object's path lists those offsets, so the runtime
// can find it at each launch. A reference on a path that no element takes may be dangling, or be
// another member of a union: the runtime probes what it is not sure of, so nothing here depends on
// a reference being valid.
#include "frontend/host_objects.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

#include "frontend/builtins.hpp"
#include "frontend/containers.hpp"
#include "frontend/trails.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

/// The struct and the index of the member that a load reads, or a null type.
std::pair<Type*, unsigned> FieldOf(const LoadInst& load) {
  const auto* member = dyn_cast<GetElementPtrInst>(load.getPointerOperand());
  if (member == nullptr || member->getNumIndices() != 2) return {};
  auto* type = dyn_cast<StructType>(member->getSourceElementType());
  if (type == nullptr || !type->hasName()) return {};
  return {type, static_cast<unsigned>(*ConstantOf(member->getOperand(2)))};
}

bool GivesReference(const LoadInst& load) {
  if (!load.getType()->isPointerTy()) return false;
  if (load.hasMetadata(LLVMContext::MD_nonnull)) return true;
  // A lambda loads its captured `this` before its first statement, where there is no line yet.
  const DISubprogram* subprogram = load.getFunction()->getSubprogram();
  if (load.getDebugLoc() || subprogram == nullptr || !load.getParent()->isEntryBlock()) return false;
  const Type* closure = FieldOf(load).first;
  return closure != nullptr && closure->getStructName().starts_with("class.anon") &&
         subprogram->getName().starts_with("operator()");
}

void Mark(LoadInst& load) {
  Constant* one = ConstantInt::get(Type::getInt64Ty(load.getContext()), 1);
  load.setMetadata(LLVMContext::MD_dereferenceable,
                   MDNode::get(load.getContext(), ConstantAsMetadata::get(one)));
}

/// The only instruction that changes the local, if nothing else can.
Instruction* OnlyWrite(AllocaInst& local) {
  Instruction* write = nullptr;
  SmallVector<Value*> pending{&local};
  SmallPtrSet<Value*, 8> seen;
  SmallVector<const Instruction*> comparisons;
  while (!pending.empty()) {
    for (const Use& use : pending.pop_back_val()->uses()) {
      auto* user = cast<Instruction>(use.getUser());
      if (isa<GetElementPtrInst, PHINode, SelectInst>(user)) {
        if (seen.insert(user).second) pending.push_back(user);
      } else if (isa<MemTransferInst>(user) && use.getOperandNo() == 0 && write == nullptr) {
        write = user;
      } else if (isa<ICmpInst>(user)) {
        comparisons.push_back(user);
      } else if (!isa<LoadInst, AssumeInst>(user) &&
                 !(isa<MemTransferInst>(user) && use.getOperandNo() == 1)) {
        return nullptr;
      }
    }
  }
  // A copy has an address of its own, which shows when it is compared with one from elsewhere.
  const auto is_within = [&](const Value* pointer) {
    SmallVector<const Value*> objects;
    getUnderlyingObjects(pointer, objects, nullptr, 0);
    return all_of(objects,
                  [&](const Value* object) { return object == &local || isa<ConstantPointerNull>(object); });
  };
  const auto stays_within = [&](const Instruction* comparison) {
    return all_of(comparison->operands(), is_within);
  };
  return all_of(comparisons, stays_within) ? write : nullptr;
}

}  // namespace

ReferenceFields FindReferenceFields(const Module& user) {
  ReferenceFields fields;
  for (const Function& function : user) {
    for (const Instruction& instruction : instructions(function)) {
      const auto* load = dyn_cast<LoadInst>(&instruction);
      if (load != nullptr && GivesReference(*load) && FieldOf(*load).first != nullptr)
        fields.insert(FieldOf(*load));
    }
  }
  return fields;
}

void HostObjects::FindReferences(Type* type, std::int64_t offset, std::vector<std::int64_t>& offsets) const {
  auto* record = dyn_cast<StructType>(type);
  if (record == nullptr || !record->hasName() || record->getName().starts_with("union.")) return;
  for (unsigned index = 0; index < record->getNumElements(); ++index) {
    const std::int64_t at =
        offset + unit_.Layout().getStructLayout(record)->getElementOffset(index).getFixedValue();
    if (reference_fields_.contains({record, index})) offsets.push_back(at);
    FindReferences(record->getElementType(index), at, offsets);
  }
}

void HostObjects::MarkReferences(Function& function) const {
  // LLVM takes two objects for different memory, which does not hold for what a loop writes.
  if (unit_.is_loop) return;
  for (LoadInst* load : All<LoadInst>(function)) {
    if (GivesReference(*load)) Mark(*load);
  }
  // A struct is copied as bytes, so its references are copied once more, as what they are.
  for (MemCpyInst* copy : All<MemCpyInst>(function)) {
    Type* type = nullptr;
    if (const auto* local = dyn_cast<AllocaInst>(copy->getRawDest())) type = local->getAllocatedType();
    if (const auto* member = dyn_cast<GetElementPtrInst>(copy->getRawDest()))
      type = member->getResultElementType();
    std::vector<std::int64_t> offsets;
    if (type != nullptr) FindReferences(type, 0, offsets);
    Builder builder(copy->getNextNode());
    for (const std::int64_t offset : offsets) {
      if (offset >= ConstantOf(copy->getLength()).value_or(0)) continue;
      LoadInst* load = builder.CreateLoad(
          builder.getPtrTy(), builder.CreatePtrAdd(copy->getRawSource(), builder.getInt64(offset)));
      Mark(*load);
      builder.CreateStore(load, builder.CreatePtrAdd(copy->getRawDest(), builder.getInt64(offset)));
    }
  }
}

void HostObjects::DropSizes(Function& function, bool all) {
  sizes_.Collect(function, all);
  Tracer tracer(unit_, referents_);
  for (AssumeInst* assumption : All<AssumeInst>(function)) {
    const std::optional<ContainerNote> note = ReadContainerNote(*assumption);
    if (!note || (!all && !isa<AllocaInst, Constant>(getUnderlyingObject(note->place)))) continue;
    for (const Lead& lead : tracer.Of(note->place).leads)
      referents_.AddContainer(lead, {note->kind, note->element_size});
    assumption->eraseFromParent();
  }
}

GlobalVariable* HostObjects::OfParameter(int parameter) {
  GlobalVariable*& global = parameters_[parameter];
  if (global != nullptr) return global;
  ir::Object object{.parameter = parameter, .alignment = unit_.alignments.at(parameter)};
  switch (unit_.parameters[parameter].kind) {
    case ir::ParameterKind::kGroupArray: object.kind = ir::ObjectKind::kGroup; break;
    case ir::ParameterKind::kCustomReduce: object.kind = ir::ObjectKind::kAccumulator; break;
    case ir::ParameterKind::kConstant:
    case ir::ParameterKind::kClosure: object.kind = ir::ObjectKind::kHost; break;
    default: object.kind = ir::ObjectKind::kStream; break;
  }
  if (object.kind == ir::ObjectKind::kHost || object.kind == ir::ObjectKind::kAccumulator) {
    object.size = unit_.parameters[parameter].element_size;
  }
  global = CreateStorage(unit_, {std::move(object)});
  return global;
}

GlobalVariable* HostObjects::Follow(Value* holder, std::int64_t offset) {
  GlobalVariable*& global = followed_[{holder, offset}];
  if (global != nullptr) return global;
  Storage storage = *unit_.Find(holder);
  storage.object.path.push_back(offset);
  storage.object.size = 0;
  storage.object.alignment = 1;
  global = CreateStorage(unit_, std::move(storage));
  return global;
}

/// Reads the original in place of a copy that never changes, such as an array passed by value.
bool HostObjects::ForwardCopy(AllocaInst& local) {
  auto* copy = cast_or_null<MemTransferInst>(OnlyWrite(local));
  const auto size = local.getAllocationSize(unit_.Layout());
  if (copy == nullptr || !size || StripOffset(copy->getRawDest(), unit_.Layout()).base != &local)
    return false;
  const std::int64_t bytes = size->getFixedValue();
  const auto [base, offset] = StripOffset(copy->getRawSource(), unit_.Layout());
  if (ConstantOf(copy->getLength()) != bytes || !unit_.Is(base, ir::ObjectKind::kHost)) return false;
  if (unit_.is_loop && unit_.Find(base)->variable != nullptr) return false;
  // The accesses count on the local's alignment, which a packed original lacks.
  if (copy->getSourceAlign().valueOrOne() < unit_.Layout().getABITypeAlign(local.getAllocatedType()))
    return false;
  Builder builder(copy);
  Value* source = builder.CreateInBoundsPtrAdd(base, builder.getInt64(offset));
  sizes_.AddArray(source, bytes);
  copy->eraseFromParent();
  Replace(local, source);
  return true;
}

bool HostObjects::Resolve() {
  bool changed = false;
  for (Instruction* instruction : All(*unit_.entry)) {
    if (BuiltinOf(instruction) == Builtin::kBase) {
      const std::optional<std::int64_t> parameter = ConstantOf(instruction->getOperand(0));
      if (!parameter) continue;
      Replace(*instruction, OfParameter(static_cast<int>(*parameter)));
      changed = true;
    } else if (isa<LoadInst>(instruction) && instruction->hasMetadata(LLVMContext::MD_dereferenceable)) {
      const auto [base, offset] = StripOffset(instruction->getOperand(0), unit_.Layout());
      if (!unit_.Is(base, ir::ObjectKind::kHost) || offset < 0) continue;
      Replace(*instruction, Follow(base, offset));
      changed = true;
    }
  }
  for (AllocaInst* local : All<AllocaInst>(*unit_.entry)) changed |= ForwardCopy(*local);
  return changed;
}

}  // namespace pbricks::frontend

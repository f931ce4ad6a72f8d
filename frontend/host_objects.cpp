#include "frontend/host_objects.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

#include "frontend/builtins.hpp"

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

bool ComesFromOutside(const Value* pointer) {
  const Value* object = getUnderlyingObject(pointer);
  return !isa<AllocaInst>(object) && !isa<Constant>(object);
}

bool HasArray(Type* type) {
  return type->isArrayTy() || type->isVectorTy() || any_of(type->subtypes(), HasArray);
}

/// A const member of a class in pbricks or pbricks::detail.
bool IsAccessor(const Function& function) {
  StringRef name = function.getName();
  if (!name.consume_front("_ZNK7pbricks")) return false;
  name = name.drop_while(isDigit);
  return name.starts_with("detail") || (!name.empty() && isUpper(name.front()));
}

/// Clang reaches a base class by a number of bytes, and everything else by type.
bool IsBaseClass(const Value* pointer) {
  const auto* address = dyn_cast<GetElementPtrInst>(pointer);
  return address != nullptr && address->getSourceElementType()->isIntegerTy(8) &&
         address->hasAllConstantIndices();
}

/// An assumption must bear the name of an attribute, and this one promises nothing new.
constexpr const char* kUnionNote = "dereferenceable_or_null";

/// A union, or bytes that may serve as one.
bool IsUnion(const Type* type) {
  if (type->isArrayTy())
    return type->getArrayElementType()->isIntegerTy(8) || IsUnion(type->getArrayElementType());
  const auto* record = dyn_cast<StructType>(type);
  return record != nullptr && record->hasName() && record->getName().starts_with("union.");
}

bool IsInUnion(const DataLayout& layout, Type* type, std::int64_t offset) {
  APInt rest(64, offset);
  while (type->isAggregateType() && !IsUnion(type) && layout.getGEPIndexForOffset(type, rest)) {
  }
  return IsUnion(type);
}

void NoteUnions(Function& function) {
  for (GetElementPtrInst* member : All<GetElementPtrInst>(function)) {
    Type* type = member->getResultElementType();
    if (!IsUnion(type) || isa<AllocaInst>(getUnderlyingObject(member))) continue;
    const std::uint64_t size = function.getDataLayout().getTypeAllocSize(type);
    if (size < sizeof(void*)) continue;
    Builder builder(member->getNextNode());
    builder.CreateAssumption(
        builder.getTrue(), OperandBundleDef(kUnionNote, std::vector<Value*>{member, builder.getInt64(size)}));
  }
}

/// A union may hold something else at the launch, so a reference in it counts as a plain pointer.
void UnmarkUnions(Function& function) {
  const DataLayout& layout = function.getDataLayout();
  DenseMap<Value*, DenseSet<std::pair<std::int64_t, std::int64_t>>> unions;
  for (const AssumeInst* note : All<AssumeInst>(function)) {
    const auto bundle = note->getOperandBundle(kUnionNote);
    if (!bundle) continue;
    const auto [base, offset] = StripOffset(bundle->Inputs[0], layout);
    unions[base].insert({offset, offset + ConstantOf(bundle->Inputs[1]).value_or(0)});
  }
  if (unions.empty()) return;
  for (LoadInst* load : All<LoadInst>(function)) {
    if (!load->hasMetadata(LLVMContext::MD_dereferenceable)) continue;
    std::int64_t at = 0;
    const auto holds = [&](const auto& bytes) { return bytes.first <= at && at < bytes.second; };
    // An index that is not known yet counts as 0.
    for (Value* pointer = load->getPointerOperand(); pointer != nullptr;) {
      const auto [base, offset] = StripOffset(pointer, layout);
      at += offset;
      if (any_of(unions[base], holds)) load->setMetadata(LLVMContext::MD_dereferenceable, nullptr);
      pointer = isa<GEPOperator>(base) ? cast<GEPOperator>(base)->getPointerOperand() : nullptr;
    }
  }
}

/// The only instruction that changes the local, if nothing else can.
Instruction* OnlyWrite(AllocaInst& local) {
  Instruction* write = nullptr;
  SmallVector<Value*> pending{&local};
  SmallPtrSet<Value*, 8> seen;
  while (!pending.empty()) {
    for (const Use& use : pending.pop_back_val()->uses()) {
      auto* user = cast<Instruction>(use.getUser());
      if (isa<GetElementPtrInst, PHINode, SelectInst>(user)) {
        if (seen.insert(user).second) pending.push_back(user);
      } else if (isa<MemTransferInst>(user) && use.getOperandNo() == 0 && write == nullptr) {
        write = user;
      } else if (!isa<LoadInst, ICmpInst, AssumeInst>(user) &&
                 !(isa<MemTransferInst>(user) && use.getOperandNo() == 1)) {
        return nullptr;
      }
    }
  }
  return write;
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
  if (record == nullptr || !record->hasName() || IsUnion(record)) return;
  for (unsigned index = 0; index < record->getNumElements(); ++index) {
    const std::int64_t at =
        offset + unit_.Layout().getStructLayout(record)->getElementOffset(index).getFixedValue();
    if (reference_fields_.contains({record, index})) offsets.push_back(at);
    FindReferences(record->getElementType(index), at, offsets);
  }
}

void HostObjects::MarkReferences(Function& function) const {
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

void HostObjects::NoteSizes(Function& function, const Function& original) const {
  // Most of what is inlined are our own accessors, whose handles never come from the host.
  if (IsAccessor(original)) return;
  NoteUnions(function);
  Builder builder(&function.getEntryBlock(), function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  for (const Argument& argument : original.args()) {
    const std::uint64_t size = argument.getType()->isPointerTy() ? argument.getDereferenceableBytes() : 0;
    if (size < 2) continue;
    builder.CreateDereferenceableAssumption(function.getArg(argument.getArgNo()), builder.getInt64(size));
  }
  for (GetElementPtrInst* address : All<GetElementPtrInst>(function)) {
    Type* type = address->getSourceElementType();
    if (address->getNumIndices() < 2 || ConstantOf(address->getOperand(1)) != 0) continue;
    // An array gives the object a size, which must also cover any later base class.
    if (!HasArray(type) && !IsBaseClass(address->getPointerOperand())) continue;
    if (!ComesFromOutside(address->getPointerOperand())) continue;
    builder.SetInsertPoint(address);
    const std::uint64_t size = unit_.Layout().getTypeAllocSize(type);
    if (size > 0)
      builder.CreateDereferenceableAssumption(address->getPointerOperand(), builder.getInt64(size));
  }
}

void HostObjects::DropSizes(Function& function, bool all) {
  UnmarkUnions(function);
  for (AssumeInst* note : All<AssumeInst>(function)) {
    const auto of_union = note->getOperandBundle(kUnionNote);
    if (of_union && !all && !isa<AllocaInst>(getUnderlyingObject(of_union->Inputs[0].get()))) continue;
    const auto bundle = note->getOperandBundle("dereferenceable");
    if (bundle && !all && ComesFromOutside(bundle->Inputs[0])) continue;
    if (bundle) Grow(bundle->Inputs[0], ConstantOf(bundle->Inputs[1]).value_or(0));
    note->eraseFromParent();
  }
}

void HostObjects::Grow(Value* pointer, std::int64_t size, int depth) {
  constexpr int kMaxChoices = 4;
  const auto [base, offset] = StripOffset(pointer, unit_.Layout());
  if (isa<SelectInst, PHINode>(base) && depth < kMaxChoices) {
    for (Value* choice : cast<User>(base)->operands()) {
      // A pointer that walks along an array says nothing of where the array ends.
      if (choice->getType()->isPointerTy() && !isa<GetElementPtrInst>(choice))
        Grow(choice, offset + size, depth + 1);
    }
  }
  if (!unit_.Is(base, ir::ObjectKind::kHost)) return;
  ir::Object& object = unit_.storage[base].object;
  // A parameter's or a variable's own size is exact.
  if (object.path.empty() && object.size != 0) return;
  if (offset < 0) unbounded_.insert(base);
  object.size = unbounded_.contains(base) ? 0 : std::max(object.size, offset + size);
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
  Builder builder(copy);
  Value* source = builder.CreateInBoundsPtrAdd(base, builder.getInt64(offset));
  Grow(source, bytes);
  copy->eraseFromParent();
  Replace(local, source);
  return true;
}

bool HostObjects::Resolve() {
  UnmarkUnions(*unit_.entry);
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
      // Clang folds the way to a member of a variable into a constant, which leaves no note.
      const Storage& holder = *unit_.Find(base);
      if (holder.variable != nullptr && holder.object.path.empty() &&
          IsInUnion(unit_.Layout(), holder.variable->getValueType(), offset))
        continue;
      Replace(*instruction, Follow(base, offset));
      changed = true;
    }
  }
  for (AllocaInst* local : All<AllocaInst>(*unit_.entry)) changed |= ForwardCopy(*local);
  return changed;
}

}  // namespace pbricks::frontend

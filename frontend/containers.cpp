// The plugin runs before any inlining, so a container's members are still calls and are known by their
// names. A vector ends in three pointers: to its first element, past its last and past its capacity. A span
// is a pointer and, unless its extent is part of its type, a count. A std::array indexes a plain array.
#include "frontend/containers.hpp"

#include <llvm/Demangle/Demangle.h>

#include "frontend/builtins.hpp"
#include "frontend/source.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

constexpr StringLiteral kNote = "pb.container";
constexpr std::int64_t kVectorBytes = 24;

/// A member function of a container.
struct Member {
  ir::CaptureKind kind;
  std::int64_t pointer_offset = 0;
  std::optional<std::int64_t> fixed_count;
  /// Not 0 only for operator[].
  std::int64_t element_size = 0;
};

/// The size of what an operator[] steps over, if it returns just that step from a plain pointer.
std::int64_t IndexedSize(const Function& function) {
  if (function.arg_size() != 2 || !ReadableName(function.getName()).ends_with("::operator[]")) return 0;
  for (const BasicBlock& block : function) {
    const auto* exit = dyn_cast<ReturnInst>(block.getTerminator());
    const auto* step =
        dyn_cast_or_null<GetElementPtrInst>(exit != nullptr ? exit->getReturnValue() : nullptr);
    if (step != nullptr && step->getNumIndices() == 1 && isa<LoadInst>(step->getPointerOperand()))
      return function.getDataLayout().getTypeAllocSize(step->getSourceElementType());
  }
  return 0;
}

std::optional<Member> Recognize(const Function* function) {
  StringRef name = function != nullptr ? function->getName() : "";
  if ((!name.consume_front("_ZNKSt") && !name.consume_front("_ZNSt")) || function->arg_empty())
    return std::nullopt;
  name.consume_front("9__cxx1998");
  const auto size = static_cast<std::int64_t>(function->getArg(0)->getDereferenceableBytes());
  // std::vector<bool> is another class altogether.
  if (name.starts_with("6vectorI") && !name.starts_with("6vectorIb") && size >= kVectorBytes)
    return Member{ir::CaptureKind::kVector, size - kVectorBytes, std::nullopt, IndexedSize(*function)};
  const std::int64_t element_size = name.starts_with("4spanI") ? IndexedSize(*function) : 0;
  if (element_size == 0) return std::nullopt;
  if (size > kExtentOffset) return Member{ir::CaptureKind::kSpan, 0, std::nullopt, element_size};
  const std::string readable = ReadableName(function->getName());
  StringRef extent = StringRef(readable).rsplit(", ").second;
  std::int64_t count = 0;
  if (extent.consumeInteger(10, count)) return std::nullopt;
  return Member{ir::CaptureKind::kSpan, 0, count, element_size};
}

/// False if only the element's address is taken, as in `&v[v.size()]`, which may then lie at the end.
bool IsUsedAsElement(const Importer& importer, const Instruction& element) {
  return any_of(element.uses(), [&](const Use& use) {
    const User* user = use.getUser();
    if (const auto* member = dyn_cast<GetElementPtrInst>(user)) return member->getNumIndices() > 1;
    if (isa<ReturnInst>(user)) {
      const Function* original = importer.Original(*element.getFunction());
      return original->getAttributes().getRetDereferenceableBytes() > 0;
    }
    if (const auto* call = dyn_cast<CallInst>(user); call != nullptr && call->isArgOperand(&use)) {
      const Function* callee = call->getCalledFunction();
      const Function* original = callee != nullptr ? importer.Original(*callee) : nullptr;
      return isa<MemIntrinsic>(call) ||
             (original != nullptr && original->getParamDereferenceableBytes(use.getOperandNo()) > 0);
    }
    if (isa<StoreInst>(user)) return use.getOperandNo() == StoreInst::getPointerOperandIndex();
    return isa<LoadInst, AtomicRMWInst, AtomicCmpXchgInst>(user);
  });
}

/// True for an address that nothing needs, such as one that was only to be prefetched.
bool IsIdle(const Value& address) {
  return all_of(address.users(),
                [](const User* user) { return isa<GetElementPtrInst>(user) && IsIdle(*user); });
}

void CheckIndex(Builder& builder, Value* index, Value* count, bool is_element, StringRef container) {
  CreateCheck(builder,
              {.kind = ir::SiteKind::kContainer,
               .holds = builder.CreateICmp(is_element ? CmpInst::ICMP_ULT : CmpInst::ICMP_ULE, index, count),
               .value = index,
               .text = CreateText(builder, container)});
}

Value* NotePlace(Builder& builder, Value* container, const Member& member) {
  Value* place = builder.CreateInBoundsPtrAdd(container, builder.getInt64(member.pointer_offset));
  if (!member.fixed_count) {
    CreateNote(
        builder, kNote,
        {place, builder.getInt64(static_cast<int>(member.kind)), builder.getInt64(member.element_size)});
  }
  return place;
}

void LowerSubscript(const Importer& importer, CallInst& call, const Member& member) {
  Builder builder(&call);
  const bool is_element = IsUsedAsElement(importer, call);
  Value* index = call.getArgOperand(1);
  Value* size = builder.getInt64(member.element_size);
  Value* place = NotePlace(builder, call.getArgOperand(0), member);
  Value* extent = builder.CreateInBoundsPtrAdd(place, builder.getInt64(kExtentOffset));
  if (member.kind == ir::CaptureKind::kSpan) {
    Value* count = member.fixed_count ? static_cast<Value*>(builder.getInt64(*member.fixed_count))
                                      : builder.CreateLoad(builder.getInt64Ty(), extent);
    return CheckIndex(builder, index, count, is_element, "a std::span");
  }
  Value* begin = builder.CreateLoad(builder.getPtrTy(), place);
  Value* bytes =
      builder.CreatePtrDiff(builder.getInt8Ty(), builder.CreateLoad(builder.getPtrTy(), extent), begin);
  CheckIndex(builder, index, builder.CreateExactSDiv(bytes, size), is_element, "a std::vector");
  Replace(call, is_element ? CreateSlot(builder, begin, index, size)
                           : builder.CreateInBoundsPtrAdd(begin, builder.CreateNSWMul(index, size)));
}

/// An empty vector inside another container has no parameter whose bounds would catch this.
void CheckFrontOrBack(const Importer& importer, CallInst& call, const Member& member) {
  const std::string name = ReadableName(importer.Original(*call.getCalledFunction())->getName());
  const bool is_front = name.ends_with("::front");
  if ((!is_front && !name.ends_with("::back")) || !IsUsedAsElement(importer, call)) return;
  Builder builder(&call);
  Value* place = NotePlace(builder, call.getArgOperand(0), member);
  Value* begin = builder.CreateLoad(builder.getPtrTy(), place);
  Value* end = builder.CreateLoad(builder.getPtrTy(),
                                  builder.CreateInBoundsPtrAdd(place, builder.getInt64(kExtentOffset)));
  CreateCheck(builder, {.kind = ir::SiteKind::kContainer,
                        .holds = builder.CreateICmpNE(begin, end),
                        .value = builder.getInt64(is_front ? 0 : -1),
                        .text = CreateText(builder, "an empty std::vector")});
}

/// A loop's arrays have no object whose size could bound their indices.
void CheckArray(const Unit& unit, const Importer& importer, GetElementPtrInst& element) {
  auto* array = dyn_cast<ArrayType>(element.getSourceElementType());
  if (array == nullptr || element.getNumIndices() != 2 || isa<Constant>(element.getOperand(2)) ||
      IsIdle(element))
    return;
  // Outside std::array, an array of one element or none may be a flexible one.
  if (array->getNumElements() <= 1 && !IsLibraryCode(unit, *importer.Original(*element.getFunction())))
    return;
  if (isa<AllocaInst, Constant>(element.getPointerOperand()->stripInBoundsOffsets())) return;
  Builder builder(&element);
  CheckIndex(builder, builder.CreateSExt(element.getOperand(2), builder.getInt64Ty()),
             builder.getInt64(array->getNumElements()), IsUsedAsElement(importer, element),
             "an array of " + std::to_string(array->getNumElements()) + " elements");
}

}  // namespace

void CheckContainers(const Unit& unit, const Importer& importer, Function& function) {
  if (const std::optional<Member> own = Recognize(importer.Original(function))) {
    Builder builder(&function.getEntryBlock(), function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    NotePlace(builder, function.getArg(0), *own);
  }
  for (Instruction* instruction : All(function)) {
    if (auto* element = dyn_cast<GetElementPtrInst>(instruction); element != nullptr && unit.is_loop)
      CheckArray(unit, importer, *element);
    auto* call = dyn_cast<CallInst>(instruction);
    if (call == nullptr || call->getCalledFunction() == nullptr || IsIdle(*call)) continue;
    const std::optional<Member> member = Recognize(importer.Original(*call->getCalledFunction()));
    if (member && member->element_size != 0) {
      LowerSubscript(importer, *call, *member);
    } else if (member) {
      CheckFrontOrBack(importer, *call, *member);
    }
  }
}

std::optional<ContainerNote> ReadContainerNote(const AssumeInst& note) {
  const std::optional<OperandBundleUse> bundle = note.getOperandBundle(kNote);
  if (!bundle) return std::nullopt;
  return ContainerNote{bundle->Inputs[0],
                       static_cast<ir::CaptureKind>(ConstantOf(bundle->Inputs[1]).value_or(0)),
                       ConstantOf(bundle->Inputs[2]).value_or(0)};
}

}  // namespace pbricks::frontend

// A reference promises a least size and no more: it may name one member of a struct, the first element
// of an array, or a header before a flexible array. So an object gets a size, against which run-time
// indices are checked, only on evidence that every such index stays inside an array that its type
// declares. The evidence is of three kinds, and travels through inlining as operand bundles of
// llvm.assume, which do not keep a local from moving into registers:
//
//   pb.size(pointer, bytes)           a struct or a referent of that size is here
//   pb.array(pointer, bytes)          an array of that size is here
//   pb.step(pointer, stride, count)   pointer arithmetic starts here
#include "frontend/host_sizes.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

#include "frontend/builtins.hpp"
#include "frontend/containers.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

constexpr StringLiteral kSize = "pb.size";
constexpr StringLiteral kArray = "pb.array";
constexpr StringLiteral kStep = "pb.step";
/// A stride that no array holds.
constexpr std::int64_t kEndless = std::int64_t{1} << 60;

bool ComesFromOutside(const Value* pointer) {
  const Value* object = getUnderlyingObject(pointer);
  return !isa<AllocaInst>(object) && !isa<Constant>(object);
}

/// A const member of a class in pbricks or pbricks::detail.
bool IsAccessor(const Function& function) {
  StringRef name = function.getName();
  if (!name.consume_front("_ZNK7pbricks")) return false;
  name = name.drop_while(isDigit);
  return name.starts_with("detail") || (!name.empty() && isUpper(name.front()));
}

void NoteAddress(GetElementPtrInst& address) {
  Value* pointer = address.getPointerOperand();
  Type* type = address.getSourceElementType();
  if (!ComesFromOutside(pointer) || address.getNumIndices() == 0 || type->isScalableTy()) return;
  Builder builder(&address);
  Value* bytes = builder.getInt64(address.getDataLayout().getTypeAllocSize(type));
  if (ConstantOf(address.getOperand(1)) != 0) {
    CreateNote(builder, kStep, {pointer, bytes, address.getOperand(1)});
  } else if (!type->isArrayTy()) {
    CreateNote(builder, kSize, {pointer, bytes});
  } else if (type->getArrayNumElements() > 1) {
    CreateNote(builder, kArray, {pointer, bytes});
  } else {
    // Older code spells a flexible array with one element.
    CreateNote(builder, kStep, {pointer, builder.getInt64(kEndless), PoisonValue::get(bytes->getType())});
  }
}

/// Calls `visit(object, offset, is_chosen)` for each object that `pointer` lies a constant away from.
/// A pointer that walks along an array counts where it starts, if `follows_walks`.
void ForOrigins(const Unit& unit, Value* pointer, bool follows_walks,
                function_ref<void(const Value*, std::int64_t, bool)> visit) {
  SmallVector<Displaced> pending{{pointer, 0}};
  SmallPtrSet<const Value*, 8> choices;
  while (!pending.empty()) {
    const Displaced next = pending.pop_back_val();
    const auto [base, offset] = StripOffset(next.base, unit.Layout());
    if (unit.Is(base, ir::ObjectKind::kHost)) {
      // A parameter's or a variable's own size is exact.
      if (!unit.Find(base)->object.path.empty()) visit(base, next.offset + offset, !choices.empty());
    } else if (isa<SelectInst, PHINode>(base) && choices.insert(base).second) {
      for (Value* choice : cast<User>(base)->operands()) {
        if (choice->getType()->isPointerTy() && (follows_walks || !isa<GetElementPtrInst>(choice)))
          pending.push_back({choice, next.offset + offset});
      }
    }
  }
}

}  // namespace

std::int64_t HostSizes::Evidence::Size() const {
  const auto stays_inside = [&](const Step& step) {
    if (step.to && *step.to >= 0 && *step.to < least_size) return true;
    return any_of(arrays, [&](const auto& array) {
      return array.first <= step.from && step.from <= array.second &&
             step.stride < array.second - array.first;
    });
  };
  return !starts_earlier && !arrays.empty() && all_of(steps, stays_inside) ? least_size : 0;
}

void HostSizes::Note(Function& function, const Function& original) const {
  // Most of what is inlined are our own accessors, whose handles never come from the host.
  if (IsAccessor(original)) return;
  Builder builder(&function.getEntryBlock(), function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  for (const Argument& argument : original.args()) {
    const std::uint64_t size = argument.getType()->isPointerTy() ? argument.getDereferenceableBytes() : 0;
    if (size > 1) CreateNote(builder, kSize, {function.getArg(argument.getArgNo()), builder.getInt64(size)});
  }
  for (GetElementPtrInst* address : All<GetElementPtrInst>(function)) NoteAddress(*address);
}

void HostSizes::Collect(Function& function, bool all) {
  DenseSet<std::tuple<StringRef, Value*, Value*>> kept;
  for (AssumeInst* note : All<AssumeInst>(function)) {
    if (ReadContainerNote(*note)) continue;
    if (note->getNumOperandBundles() == 1) {
      const OperandBundleUse bundle = note->getOperandBundleAt(0);
      const StringRef tag = bundle.getTagName();
      if (tag == kSize || tag == kArray || tag == kStep) {
        Value* pointer = bundle.Inputs[0];
        const bool can_tell_more = !all && ComesFromOutside(pointer);
        if (can_tell_more && (tag == kStep || kept.insert({tag, pointer, bundle.Inputs[1]}).second)) continue;
        const std::int64_t bytes = ConstantOf(bundle.Inputs[1]).value_or(0);
        if (tag == kStep) AddStep(pointer, bytes, ConstantOf(bundle.Inputs[2]));
        if (tag != kStep && !can_tell_more) AddBytes(pointer, bytes, tag == kArray);
      }
    }
    note->eraseFromParent();
  }
  if (!all) return;
  for (const auto& [object, evidence] : evidence_) unit_.storage[object].object.size = evidence.Size();
}

void HostSizes::AddArray(Value* pointer, std::int64_t bytes) {
  AddBytes(pointer, bytes, true);
  for (const auto& [object, evidence] : evidence_) unit_.storage[object].object.size = evidence.Size();
}

void HostSizes::AddBytes(Value* pointer, std::int64_t bytes, bool is_array) {
  ForOrigins(unit_, pointer, false, [&](const Value* object, std::int64_t offset, bool /*is_chosen*/) {
    Evidence& evidence = evidence_[object];
    evidence.least_size = std::max(evidence.least_size, offset + bytes);
    evidence.starts_earlier |= offset < 0;
    const std::pair array(offset, offset + bytes);
    if (is_array && !is_contained(evidence.arrays, array)) evidence.arrays.push_back(array);
  });
}

void HostSizes::AddStep(Value* pointer, std::int64_t stride, std::optional<std::int64_t> count) {
  ForOrigins(unit_, pointer, true, [&](const Value* object, std::int64_t offset, bool is_chosen) {
    std::int64_t distance = 0;
    const bool is_fixed = count && !is_chosen && MulOverflow(*count, stride, distance) == 0;
    evidence_[object].steps.push_back(
        {offset, stride, is_fixed ? std::optional(offset + distance) : std::nullopt});
  });
}

}  // namespace pbricks::frontend

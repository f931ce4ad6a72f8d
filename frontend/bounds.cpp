// LLVM takes an index outside an array for impossible. It turns `table[i] == 5` into `i == 1`, forwards a
// store to a load and drops the array, or deletes an access past the end. So the check goes in first, as
// a call that LLVM must keep, and the access is marked so that it gets no second one.
//
//   %p = getelementptr [4 x i32], ptr @table, i64 0, i64 %i
//   call @pb.check(icmp ule %i, 3; mul %i, 4; ...)       ; added
//   %v = load i32, ptr %p, !pb.checked
//
// An access that may address several objects, a stream or a captured array is checked when it is emitted.
#include "frontend/bounds.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IntrinsicInst.h>

#include "frontend/builtins.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

constexpr StringRef kChecked = "pb.checked";
constexpr StringRef kNumbers = "pb.numbers";
constexpr StringRef kChoicesChecked = "pb.choices";

void Mark(Instruction& access, StringRef kind) {
  access.setMetadata(kind, MDNode::get(access.getContext(), {}));
}

std::optional<std::int64_t> SizeOfArray(const DataLayout& layout, const Value* object) {
  if (const auto* local = dyn_cast<AllocaInst>(object)) {
    const auto size = local->getAllocationSize(layout);
    return size ? std::optional<std::int64_t>(size->getFixedValue()) : std::nullopt;
  }
  const auto* table = dyn_cast<GlobalVariable>(object);
  if (table == nullptr || !table->hasInitializer()) return std::nullopt;
  return layout.getTypeAllocSize(table->getValueType()).getFixedValue();
}

/// A pointer as a base, a sum of scaled indices and a constant.
struct Address {
  Value* base;
  SmallMapVector<Value*, APInt, 4> scaled;
  APInt constant{64, 0};

  Address(Value* pointer, const DataLayout& layout) : base(pointer) {
    while (auto* step = dyn_cast<GEPOperator>(base)) {
      if (!step->collectOffset(layout, 64, scaled, constant)) break;
      base = step->getPointerOperand();
    }
  }

  Value* Offset(Builder& builder) const {
    Value* sum = builder.getInt(constant);
    for (const auto& [index, scale] : scaled) {
      Value* wide = builder.CreateSExtOrTrunc(index, builder.getInt64Ty());
      sum = builder.CreateAdd(builder.CreateMul(wide, builder.getInt(scale)), sum);
    }
    return sum;
  }
};

/// A lone index is compared as it is, since its product may wrap around into the array.
Value* Fits(Builder& builder, const Address& address, Value* offset, std::int64_t last) {
  if (last < 0) return builder.getFalse();
  const bool is_simple = address.scaled.size() == 1 && address.scaled.front().second.isStrictlyPositive() &&
                         address.constant.isSignedIntN(48);
  if (!is_simple) return builder.CreateICmpULE(offset, builder.getInt64(last));
  const std::int64_t scale = address.scaled.front().second.getSExtValue();
  const std::int64_t lowest = divideCeilSigned(-address.constant.getSExtValue(), scale);
  const std::int64_t highest = divideFloorSigned(last - address.constant.getSExtValue(), scale);
  if (highest < lowest) return builder.getFalse();
  Value* index = builder.CreateSExtOrTrunc(address.scaled.front().first, builder.getInt64Ty());
  return builder.CreateICmpULE(builder.CreateSub(index, builder.getInt64(lowest)),
                               builder.getInt64(highest - lowest));
}

void CreateBoundsCheck(Builder& builder, Value* holds, Value* offset, StringRef array) {
  CreateCheck(
      builder,
      {.kind = ir::SiteKind::kOffset, .holds = holds, .value = offset, .text = CreateText(builder, array)});
}

/// Finds the choices of a phi or select that lie outside their array, such as the end that std::find gives.
class Choices {
 public:
  explicit Choices(const DataLayout& layout) : layout_(layout) {}

  /// The offset at run time if it is outside, or else 0. Null if no choice is outside.
  Value* Overrun(Value* pointer, std::int64_t added) {
    const auto [base, own] = StripOffset(pointer, layout_);
    const std::int64_t offset = added + own;
    Type* word = Type::getInt64Ty(base->getContext());
    if (const std::optional<std::int64_t> size = SizeOfArray(layout_, base)) {
      if (*size == 0 || (offset >= 0 && offset < *size)) return nullptr;
      array_ = DescribeArray(*base, *size);
      return ConstantInt::getSigned(word, offset);
    }
    if (!isa<PHINode, SelectInst>(base) || seen_.size() > kMaxChoices) return nullptr;
    if (const auto [entry, is_new] = seen_.try_emplace(base, offset, nullptr); !is_new)
      return entry->second.first == offset ? entry->second.second : nullptr;

    auto* choice = cast<Instruction>(base);
    const unsigned first = isa<SelectInst>(choice) ? 1 : 0;
    SmallVector<Value*> overruns;
    for (Value* operand : drop_begin(choice->operands(), first)) overruns.push_back(Overrun(operand, offset));
    if (none_of(overruns, std::identity())) return nullptr;
    Instruction* copy = choice->clone();
    copy->mutateType(word);
    for (const auto [index, overrun] : enumerate(overruns))
      copy->setOperand(first + index, overrun != nullptr ? overrun : Constant::getNullValue(word));
    copy->insertBefore(choice->getIterator());
    return seen_[base].second = copy;
  }

  const std::string& Array() const { return array_; }

 private:
  static constexpr std::size_t kMaxChoices = 128;
  const DataLayout& layout_;
  DenseMap<Value*, std::pair<std::int64_t, Value*>> seen_;
  std::string array_;
};

void CheckChoices(Instruction& access, Value* pointer) {
  if (access.hasMetadata(kChoicesChecked)) return;
  Choices choices(access.getDataLayout());
  Value* overrun = choices.Overrun(pointer, 0);
  if (overrun == nullptr) return;
  Builder builder(&access);
  CreateBoundsCheck(builder, builder.CreateIsNull(overrun), overrun, choices.Array());
  Mark(access, kChoicesChecked);
}

/// Checks `width` bytes at a pointer into a local or a table. False if the pointer is not seen to be one.
bool CheckRange(Instruction& access, const Address& address, std::int64_t width) {
  const DataLayout& layout = access.getDataLayout();
  const std::optional<std::int64_t> size = SizeOfArray(layout, address.base);
  auto* local = dyn_cast<AllocaInst>(address.base);
  if (!size && local == nullptr) return false;
  Builder builder(&access);
  Value* offset = address.Offset(builder);
  if (size) {
    Value* holds = Fits(builder, address, offset, *size - width);
    if (holds != builder.getTrue())
      CreateBoundsCheck(builder, holds, offset, DescribeArray(*address.base, *size));
    return true;
  }
  Value* bytes = builder.CreateMul(builder.CreateZExtOrTrunc(local->getArraySize(), builder.getInt64Ty()),
                                   builder.getInt64(layout.getTypeAllocSize(local->getAllocatedType())));
  Value* end = builder.CreateBinaryIntrinsic(
      Intrinsic::smax, builder.CreateSub(bytes, builder.getInt64(width - 1)), builder.getInt64(0));
  CreateBoundsCheck(builder, builder.CreateICmpULT(offset, end), offset, DescribeArray(*local, 0));
  return true;
}

bool IndexesNumbers(const Value* pointer) {
  const auto* element = dyn_cast<GEPOperator>(pointer);
  return element != nullptr && element->getSourceElementType()->isArrayTy() &&
         element->getNumIndices() == 2 && element->getResultElementType()->isIntegerTy();
}

void CheckLoadOrStore(Instruction& access) {
  const DataLayout& layout = access.getDataLayout();
  Value* pointer = getLoadStorePointerOperand(&access);
  const std::int64_t width = layout.getTypeStoreSize(getLoadStoreType(&access)).getKnownMinValue();
  if (width == 0) return;
  const Address address(pointer, layout);
  const std::optional<std::int64_t> size = SizeOfArray(layout, address.base);
  if (address.scaled.empty() && size) {
    // An access that starts inside may be the ABI's way of moving a struct of an odd size.
    if (address.constant.ult(*size)) return;
    if (!IsChecked(access)) CheckRange(access, address, width);
    Replace(access, isa<LoadInst>(access) ? Constant::getNullValue(access.getType()) : nullptr);
  } else if (IsChecked(access)) {
    return;
  } else if (CheckRange(access, address, width)) {
    Mark(access, kChecked);
    if (IndexesNumbers(pointer)) Mark(access, kNumbers);
  } else if (address.scaled.empty()) {
    CheckChoices(access, pointer);
  }
}

/// One of variable length stays whole until it is expanded, and its pieces are checked then.
void CheckCopyOrFill(MemIntrinsic& call) {
  const std::int64_t length = ConstantOf(call.getLength()).value_or(0);
  if (length <= 0) return;
  for (unsigned side = 0; side < (isa<MemTransferInst>(call) ? 2 : 1); ++side) {
    const StringRef kind = side == 0 ? kChecked : "pb.source_checked";
    if (!call.hasMetadata(kind) &&
        CheckRange(call, Address(call.getArgOperand(side), call.getDataLayout()), length))
      Mark(call, kind);
  }
}

bool HasArray(Type* type) { return type->isArrayTy() || any_of(type->subtypes(), HasArray); }

/// Keeps LLVM off the arrays whose address is held in memory, by a store that it cannot see through.
std::vector<Instruction*> PinHeldArrays(Function& function) {
  SmallPtrSet<Value*, 8> held;
  std::vector<Instruction*> pins;
  for (StoreInst* store : All<StoreInst>(function)) {
    if (!store->getValueOperand()->getType()->isPointerTy()) continue;
    auto* local = dyn_cast<AllocaInst>(getUnderlyingObject(store->getValueOperand()));
    if (local == nullptr || !HasArray(local->getAllocatedType()) || !held.insert(local).second) continue;
    Builder builder(local->getNextNode());
    pins.push_back(
        builder.CreateStore(local, ConstantExpr::getIntToPtr(builder.getInt64(8), local->getType()), true));
  }
  return pins;
}

}  // namespace

void CheckBounds(Function& function) {
  for (Instruction* instruction : All(function)) {
    if (isa<LoadInst, StoreInst>(instruction)) {
      CheckLoadOrStore(*instruction);
    } else if (auto* call = dyn_cast<MemIntrinsic>(instruction)) {
      CheckCopyOrFill(*call);
    }
  }
}

void PromoteLocals(Passes& passes, Function& function, const std::string& sroa) {
  // In one run, LLVM would promote a span and then drop what it now sees the span to overrun.
  std::size_t held = std::numeric_limits<std::size_t>::max();
  for (;;) {
    CheckBounds(function);
    const std::vector<Instruction*> pins = PinHeldArrays(function);
    const bool is_progress = !pins.empty() && pins.size() < std::exchange(held, pins.size());
    if (is_progress) passes.Run(function, sroa);
    for (Instruction* pin : pins) pin->eraseFromParent();
    if (!is_progress) break;
  }
  passes.Run(function, sroa);
}

bool IsChecked(const Instruction& access) { return access.hasMetadata(kChecked); }

bool IsInArrayOfNumbers(const Instruction& access) { return access.hasMetadata(kNumbers); }

std::string DescribeArray(const Value& object, std::int64_t size) {
  const auto* local = dyn_cast<AllocaInst>(&object);
  if (local != nullptr && !isa<Constant>(local->getArraySize())) return "a local array of variable length";
  return (local != nullptr ? "a local array of " : "a table of ") + std::to_string(size) + " bytes";
}

}  // namespace pbricks::frontend

#include "frontend/points_to.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "frontend/builtins.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

constexpr unsigned kForeign = 0;
constexpr unsigned kHeap = 1;
constexpr std::int64_t kAnySize = std::int64_t{1} << 60;

}  // namespace

PointsTo::PointsTo(const Unit& unit, Classify classify) : unit_(unit) {
  std::vector<Instruction*> order;
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(unit.entry)) {
    for (Instruction& instruction : *block) order.push_back(&instruction);
  }
  do {
    changed_ = false;
    for (Instruction* instruction : order) {
      const Set found = Visit(*instruction, classify);
      if (!found.empty()) changed_ |= sets_[instruction] |= found;
    }
    if (changed_) continue;
    // A pointer made from a number that came from no pointer can be anything.
    for (Instruction* instruction : order) {
      if (!isa<IntToPtrInst>(instruction) || !Get(instruction).empty()) continue;
      sets_[instruction].set(kForeign);
      changed_ = true;
    }
  } while (changed_);
}

Targets PointsTo::Of(Value* pointer) {
  const Set set = Get(pointer);
  Targets targets{.foreign = set.test(kForeign), .heap = set.test(kHeap)};
  for (const unsigned id : set) {
    if (objects_[id] != nullptr) targets.objects.push_back(objects_[id]);
  }
  return targets;
}

Value* PointsTo::Unique(Value* pointer) {
  const Set set = Get(pointer);
  return set.count() == 1 ? objects_[set.find_first()] : nullptr;
}

unsigned PointsTo::Id(Value* object) {
  const auto [entry, is_new] = ids_.try_emplace(object, objects_.size());
  if (is_new) objects_.push_back(object);
  return entry->second;
}

PointsTo::Set PointsTo::Get(Value* value) {
  if (isa<ConstantData>(value)) return {};
  if (const auto found = sets_.find(value); found != sets_.end()) return found->second;
  auto* constant = dyn_cast<Constant>(value);
  if (constant == nullptr) return {};
  Set set;
  if (isa<GlobalValue>(constant)) {
    set.set(Id(constant));
  } else {
    for (Value* operand : constant->operands()) set |= Get(operand);
    if (set.empty() && Operator::getOpcode(constant) == Instruction::IntToPtr) set.set(kForeign);
  }
  sets_[value] = set;
  return set;
}

PointsTo::Span PointsTo::SpanOf(Value* pointer, std::int64_t size) const {
  const auto [base, offset] = StripOffset(pointer, unit_.Layout());
  return isa<AllocaInst>(base) && offset >= 0 && offset < kAnySize ? Span{offset, offset + size}
                                                                   : Span{0, kAnySize};
}

PointsTo::Set PointsTo::Read(Value* pointer, std::int64_t size) {
  Set values;
  const Span span = SpanOf(pointer, size);
  for (const unsigned id : Get(pointer)) {
    Value* object = objects_[id];
    const Storage* storage = object == nullptr ? nullptr : unit_.Find(object);
    // Numbers narrower than a pointer are left out, or every local that holds one would be suspect.
    const bool is_outside =
        id == kForeign || (storage != nullptr && storage->object.kind != ir::ObjectKind::kStack);
    if (is_outside && size >= 8) values.set(kForeign);
    auto* table = dyn_cast_or_null<GlobalVariable>(object);
    if (table != nullptr && table->hasInitializer()) values |= Get(table->getInitializer());
    for (const auto& [written, set] : contents_[id]) {
      if (written.first < span.second && span.first < written.second) values |= set;
    }
  }
  return values;
}

void PointsTo::Write(Value* pointer, std::int64_t size, const Set& values) {
  if (values.empty()) return;
  for (const unsigned id : Get(pointer)) {
    if (id != kForeign) changed_ |= contents_[id][SpanOf(pointer, size)] |= values;
  }
}

PointsTo::Set PointsTo::VisitCall(CallBase& call, Classify classify) {
  if (auto* copy = dyn_cast<MemTransferInst>(&call)) {
    const std::int64_t size =
        std::clamp<std::int64_t>(ConstantOf(copy->getLength()).value_or(kAnySize), 0, kAnySize);
    Write(copy->getRawDest(), size, Read(copy->getRawSource(), size));
    return {};
  }
  Set result;
  if (BuiltinOf(&call) != Builtin::kNone) return result;
  const Callee callee = isa<IntrinsicInst>(call) ? Callee::kReads : classify(call);
  if (callee == Callee::kUnknown) result.set(kForeign);
  if (callee != Callee::kReads) result.set(kHeap);
  if (callee == Callee::kAllocates || call.arg_empty()) return result;
  const std::size_t given = callee == Callee::kWritesFirst ? 1 : call.arg_size();
  for (Value* argument : make_range(call.arg_begin(), call.arg_begin() + given)) {
    result |= Get(argument);
    if (argument->getType()->isPointerTy() && !isa<IntrinsicInst>(call)) result |= Read(argument, kAnySize);
  }
  if (callee == Callee::kReads)
    return call.getType()->isPointerTy() || isa<IntrinsicInst>(call) ? result : Set();
  for (Value* argument : make_range(call.arg_begin(), call.arg_begin() + given)) {
    if (argument->getType()->isPointerTy()) Write(argument, kAnySize, result);
  }
  return call.getType()->isIntegerTy() ? Set() : result;
}

PointsTo::Set PointsTo::Visit(Instruction& instruction, Classify classify) {
  Set result;
  if (auto* call = dyn_cast<CallBase>(&instruction)) return VisitCall(*call, classify);
  if (Value* pointer = getLoadStorePointerOperand(&instruction)) {
    Type* type = getLoadStoreType(&instruction);
    if (type->isFPOrFPVectorTy()) return result;
    const std::int64_t size = unit_.Layout().getTypeStoreSize(type);
    if (isa<LoadInst>(instruction)) return Read(pointer, size);
    Write(pointer, size, Get(instruction.getOperand(0)));
  } else if (isa<AllocaInst>(instruction)) {
    result.set(Id(&instruction));
  } else if (isa<GetElementPtrInst>(instruction)) {
    return Get(instruction.getOperand(0));
  } else if (isa<AtomicRMWInst, AtomicCmpXchgInst, VAArgInst>(instruction)) {
    result.set(kForeign);
  } else if (!isa<CmpInst>(instruction) && !instruction.getType()->isVoidTy() &&
             !instruction.getType()->isFPOrFPVectorTy()) {
    // The distance between two pointers addresses nothing.
    if (instruction.getOpcode() == Instruction::Sub && isa<PtrToIntOperator>(instruction.getOperand(1)))
      return result;
    for (Value* operand : instruction.operands()) result |= Get(operand);
    if (isa<BinaryOperator>(instruction)) result.reset(kForeign);
  }
  return result;
}

}  // namespace pbricks::frontend

// An inclusion-based (Andersen) points-to analysis. Every value has an Origin, whatever its type, since a
// union or a memcpy can move an address as a double or as single bytes. Contents does the same for memory.
// Instructions are visited until nothing grows.
//
// The rule is that not knowing never reads as "nothing". A pointer that still has no origin at the end,
// although it came from memory, a number or a call, may address anything on the host.
#include "frontend/points_to.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include <numeric>

#include "frontend/bounds.hpp"
#include "frontend/builtins.hpp"
#include "frontend/expand.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

constexpr std::int64_t kLargestFactor = 1 << 20;

std::int64_t LengthOf(const MemTransferInst& copy) {
  const std::int64_t length = ConstantOf(copy.getLength()).value_or(kAnySize);
  return length < 0 ? kAnySize : std::min(length, kAnySize);
}

std::int64_t FactorOfDistance(const Origin& end, const Origin& begin) {
  if (end.flags != 0 || begin.flags != 0) return 1;
  std::int64_t factor = 0;
  for (const Origin::Address& last : end.objects) {
    for (const Origin::Address& first : begin.objects) {
      const Place gap = last.place + -first.place;
      if (last.object == first.object) factor = std::gcd(factor, std::gcd(gap.offset, gap.stride));
    }
  }
  return factor < kLargestFactor ? factor : 1;
}

}  // namespace

PointsTo::PointsTo(const Unit& unit, Classify classify) : unit_(unit), contents_(unit, objects_) {
  std::vector<Instruction*> order;
  for (BasicBlock* block : ReversePostOrderTraversal<Function*>(unit.entry)) {
    for (Instruction& instruction : *block) order.push_back(&instruction);
  }
  for (bool changed = true; std::exchange(changed, false);) {
    for (Instruction* instruction : order) {
      const Origin found = Visit(*instruction, classify);
      if (!found.IsEmpty()) changed |= origins_[instruction].Join(found);
    }
    changed |= contents_.HasGrown();
    if (changed) continue;
    for (Instruction* instruction : order) {
      if (!instruction->getType()->isPointerTy() || !isa<IntToPtrInst, LoadInst, CallBase>(instruction))
        continue;
      if (isa<LoadInst>(instruction) && Get(instruction->getOperand(0)).IsEmpty()) continue;
      Origin& origin = origins_[instruction];
      if (origin.objects.empty() && !origin.Has(Origin::kHeap | Origin::kLost))
        changed |= origin.Join({.flags = Origin::kForeign});
    }
  }
}

Targets PointsTo::TargetsOf(const Origin& origin) const {
  Targets targets{.foreign = origin.Has(Origin::kForeign),
                  .heap = origin.Has(Origin::kHeap),
                  .lost = origin.Has(Origin::kLost),
                  .piece = origin.Has(Origin::kPiece),
                  .scrambled = origin.Has(Origin::kScrambled)};
  for (const auto& [id, place] : origin.objects) targets.objects.push_back(objects_[id]);
  return targets;
}

Targets PointsTo::OfCopied(MemTransferInst& copy) {
  return TargetsOf(contents_.Read(Get(copy.getRawSource()), {.bytes = LengthOf(copy)}));
}

Value* PointsTo::Unique(Value* pointer) {
  const Origin origin = Get(pointer);
  const bool is_unique =
      origin.objects.size() == 1 && !origin.Has(Origin::kForeign | Origin::kHeap | Origin::kLost);
  return is_unique ? objects_[origin.objects.front().object] : nullptr;
}

unsigned PointsTo::Id(Value* object) {
  const auto [entry, is_new] = ids_.try_emplace(object, objects_.size());
  const unsigned id = entry->second;
  if (!is_new) return id;
  objects_.push_back(object);
  if (auto* table = dyn_cast<GlobalVariable>(object); table != nullptr && table->hasInitializer())
    AddInitializer(id, *table->getInitializer(), 0);
  return id;
}

void PointsTo::AddInitializer(unsigned id, Constant& constant, std::int64_t offset) {
  const DataLayout& layout = unit_.Layout();
  if (!isa<ConstantAggregate>(constant)) {
    const Origin origin = Get(&constant);
    const std::int64_t bytes = layout.getTypeStoreSize(constant.getType());
    contents_.Write({.objects = {{id, {offset}}}}, {.bytes = bytes}, origin);
    return;
  }
  for (unsigned index = 0; index < constant.getNumOperands(); ++index)
    AddInitializer(id, *constant.getAggregateElement(index),
                   offset + MemberOffset(layout, constant.getType(), index));
}

Origin PointsTo::Get(Value* value) {
  if (isa<ConstantInt>(value) && value->getType()->isIntegerTy(64)) return {.flags = Origin::kLiteral};
  if (isa<ConstantData>(value)) return {};
  if (const auto found = origins_.find(value); found != origins_.end()) return found->second;
  auto* constant = dyn_cast<Constant>(value);
  if (constant == nullptr) return {};
  const Origin origin = OfConstant(*constant);
  origins_[value] = origin;
  return origin;
}

Origin PointsTo::OfConstant(Constant& constant) {
  Origin origin;
  if (isa<GlobalValue>(constant)) {
    origin.objects.push_back({Id(&constant)});
    return origin;
  }
  if (auto* address = dyn_cast<GEPOperator>(&constant)) return VisitAddress(*address);
  const auto* expression = dyn_cast<ConstantExpr>(&constant);
  if (expression != nullptr && expression->getOpcode() == Instruction::Sub) {
    const Origin left = Get(constant.getOperand(0));
    const Origin right = Get(constant.getOperand(1));
    if (!left.objects.empty() && !right.objects.empty())
      return left.SharesObject(right) ? Origin() : Origin{.flags = Origin::kLost};
    if (!right.objects.empty()) origin.flags = Origin::kNegated;
  }
  for (Value* operand : constant.operands()) {
    if (expression == nullptr || !isa<ConstantData>(operand)) origin.Join(Get(operand));
  }
  if (expression == nullptr) return origin;
  if (expression->getOpcode() == Instruction::Xor) origin.flags |= Origin::kNegated;
  if (!expression->isCast()) origin.Move(Place::Anywhere());
  if (!origin.IsEmpty() || expression->getOpcode() != Instruction::IntToPtr) return origin;
  // LLVM writes a member behind a null pointer as a small number, and nothing lies in the first page.
  constexpr std::uint64_t kPageBytes = 4096;
  const auto* address = dyn_cast<ConstantInt>(expression->getOperand(0));
  if (address == nullptr || address->getValue().uge(kPageBytes)) origin.flags = Origin::kForeign;
  return origin;
}

Origin PointsTo::VisitAccess(Instruction& access) {
  if (const std::optional<CopyLoop> loop = AsCopyLoop(access))
    return contents_.Copy(Get(loop->to), Get(loop->from), kAnySize), Origin();
  const Origin pointer = Get(getLoadStorePointerOperand(&access));
  Type* type = getLoadStoreType(&access);
  const bool is_typed = type->isFloatingPointTy() || type->isIntegerTy(16) || type->isIntegerTy(32);
  const Cell cell{
      .bytes = static_cast<std::int64_t>(unit_.Layout().getTypeStoreSize(type).getKnownMinValue()),
      .is_number = is_typed || IsInArrayOfNumbers(access)};
  if (isa<LoadInst>(access)) return contents_.Read(pointer, cell);
  contents_.Write(pointer, cell, Get(access.getOperand(0)));
  return {};
}

std::int64_t PointsTo::FactorOf(Value* index, SmallPtrSetImpl<Value*>& seen) {
  using namespace PatternMatch;
  constexpr unsigned kMostTerms = 16;
  const APInt* constant = nullptr;
  Value* a = nullptr;
  Value* b = nullptr;
  if (BuiltinOf(index) == Builtin::kSlot)
    return ConstantOf(cast<CallInst>(index)->getArgOperand(1)).value_or(1);
  if (match(index, m_Shl(m_Value(), m_APInt(constant))) && constant->ult(20))
    return 1 << constant->getZExtValue();
  if (match(index, m_NSWMul(m_Value(), m_APInt(constant))) && constant->abs().ult(kLargestFactor))
    return constant->getSExtValue();
  if (match(index, m_APInt(constant)))
    return constant->abs().ult(kLargestFactor) ? constant->getSExtValue() : 1;
  if (match(index, m_Sub(m_PtrToInt(m_Value(a)), m_PtrToInt(m_Value(b)))))
    return FactorOfDistance(Get(a), Get(b));
  // LLVM turns a pointer that walks along an array into an offset that does.
  const bool is_sum = isa<PHINode>(index) ||
                      match(index, m_CombineOr(m_Add(m_Value(), m_Value()), m_Sub(m_Value(), m_Value())));
  if (!is_sum || !index->getType()->isIntegerTy(64) || seen.size() > kMostTerms) return 1;
  std::int64_t factor = 0;
  if (!seen.insert(index).second) return factor;
  for (Value* term : cast<User>(index)->operands()) factor = std::gcd(factor, FactorOf(term, seen));
  return factor;
}

Origin PointsTo::VisitAddress(GEPOperator& address) {
  Origin result = Get(address.getPointerOperand());
  SmallMapVector<Value*, APInt, 4> scaled;
  APInt constant(64, 0);
  if (!address.collectOffset(unit_.Layout(), 64, scaled, constant)) result.Move(Place::Anywhere());
  result.Move({constant.getSExtValue()});
  for (const auto& [index, scale] : scaled) {
    SmallPtrSet<Value*, 8> seen;
    const bool is_moderate = scale.abs().ult(1U << 30);
    result.Move({0, is_moderate ? std::abs(scale.getSExtValue() * FactorOf(index, seen)) : 1});
    const Origin of_index = Get(index);
    // Adding an address to null is one way to write inttoptr.
    if (isa<ConstantPointerNull>(address.getPointerOperand())) {
      result.Join(of_index.objects.empty() ? Origin{.flags = Origin::kForeign} : of_index);
      result.Move(Place::Anywhere());
    }
    // A call through a pointer to a member function looks it up in a vtable only if it is virtual.
    const bool is_function =
        !of_index.objects.empty() && isa<Function>(objects_[of_index.objects.front().object]);
    if (is_function && !of_index.Has(Origin::kLiteral | Origin::kForeign) && !result.Has(Origin::kLost) &&
        !isa<Constant>(address.getPointerOperand()))
      return {};
    result.flags |= of_index.flags & Origin::kLost;
  }
  return result;
}

Origin PointsTo::VisitBuiltin(CallBase& call) {
  if (BuiltinOf(&call) == Builtin::kStream) return {.flags = Origin::kForeign};
  const std::optional<ir::Op> op = OpOf(&call);
  Origin result;
  if (op == ir::Op::kAtomic || op == ir::Op::kCompareExchange) {
    const Origin pointer = Get(call.getArgOperand(kOpFirst));
    const Cell cell{{}, static_cast<std::int64_t>(unit_.Layout().getTypeStoreSize(call.getType()))};
    result = contents_.Read(pointer, cell);
    result.Join(Get(call.getArgOperand(call.arg_size() - 1)));
    result.Move(Place::Anywhere());
    contents_.Write(pointer, cell, result);
  } else if (op && !call.mayHaveSideEffects()) {
    for (Value* argument : call.args()) {
      const Origin origin = Get(argument);
      if (origin.Has(Origin::kLost) || (op == ir::Op::kUMulHigh && !origin.objects.empty()))
        result.flags = Origin::kLost;
    }
  } else if (op && !call.getType()->isVoidTy()) {
    // The value comes from another element.
    result = Origin{.flags = Origin::kForeign}.In(unit_.Layout().getTypeStoreSize(call.getType()));
  }
  return result;
}

Origin PointsTo::VisitExternal(CallBase& call, Callee callee) {
  Origin result;
  if (callee == Callee::kIgnored) return result;
  const bool reads = callee == Callee::kReads || callee == Callee::kReadsArguments;
  if (callee == Callee::kUnknown || callee == Callee::kReads) result.flags |= Origin::kForeign;
  if (!reads) result.flags |= Origin::kHeap;
  if (callee == Callee::kAllocates) return result;
  const auto given =
      make_range(call.arg_begin(),
                 callee == Callee::kWritesFirst && !call.arg_empty() ? call.arg_begin() + 1 : call.arg_end());
  const Cell all{Place::Anywhere(), kAnySize};
  for (Value* argument : given) {
    if (!argument->getType()->isPointerTy()) continue;
    result.Join(Get(argument));
    result.Join(contents_.Read(Get(argument), all));
  }
  result.Move(Place::Anywhere());
  for (Value* argument : given) {
    if (!reads && argument->getType()->isPointerTy()) contents_.Write(Get(argument), all, result);
  }
  if (call.getType()->isPointerTy() || call.getType()->isAggregateType()) return result;
  const bool is_word =
      call.getType()->isIntegerTy(64) && (callee == Callee::kUnknown || callee == Callee::kReads);
  return is_word ? Origin{.flags = Origin::kForeign} : Origin();
}

Origin PointsTo::Visit(Instruction& instruction, Classify classify) {
  Origin result;
  auto* call = dyn_cast<CallBase>(&instruction);
  if (auto* copy = dyn_cast<MemTransferInst>(&instruction))
    return contents_.Copy(Get(copy->getRawDest()), Get(copy->getRawSource()), LengthOf(*copy)), result;
  if (BuiltinOf(&instruction) != Builtin::kNone) return VisitBuiltin(*call);
  if (call != nullptr && !isa<IntrinsicInst>(call)) return VisitExternal(*call, classify(*call));
  if (isa<LoadInst, StoreInst>(instruction)) return VisitAccess(instruction);
  if (auto* address = dyn_cast<GEPOperator>(&instruction)) return VisitAddress(*address);
  if (isa<AtomicRMWInst, AtomicCmpXchgInst, VAArgInst>(instruction)) return {.flags = Origin::kForeign};
  if (isa<AllocaInst>(instruction)) {
    result.objects.push_back({Id(&instruction)});
  } else if (isa<CmpInst>(instruction) || instruction.getType()->isVoidTy()) {
    return result;
  } else if (isa<CastInst, BinaryOperator, UnaryOperator>(instruction) ||
             (call != nullptr && !call->arg_empty())) {
    SmallVector<Origin, 3> operands;
    for (Value* operand : call != nullptr ? call->args() : instruction.operands())
      operands.push_back(isa<ConstantData>(operand) ? Origin() : Get(operand));
    if (all_of(operands, std::mem_fn(&Origin::IsEmpty))) return result;
    return Transfer(instruction, operands, [&](const Origin& origin) {
      Align least(Value::MaximumAlignment);
      for (const auto& [id, place] : origin.objects)
        least = std::min(least, objects_[id]->getPointerAlignment(unit_.Layout()));
      return least.value();
    });
  } else if (call == nullptr) {
    for (Value* operand : drop_begin(instruction.operands(), isa<SelectInst>(instruction) ? 1 : 0))
      result.Join(Get(operand));
  }
  return result;
}

}  // namespace pbricks::frontend

#include "frontend/addresses.hpp"

#include <llvm/ADT/DenseSet.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Operator.h>

namespace pbricks::frontend {
using namespace llvm;
namespace {

/// The x of ~x, or null.
Value* Inverted(Value* value) {
  if (Operator::getOpcode(value) != Instruction::Xor) return nullptr;
  const auto* mask = dyn_cast<ConstantInt>(cast<User>(value)->getOperand(1));
  return mask != nullptr && mask->isMinusOne() ? cast<User>(value)->getOperand(0) : nullptr;
}

/// The pointer that a number was made from, with or without an offset, or else the value itself.
Value* AsPointer(Value* value) {
  if (auto* number = dyn_cast<PtrToIntOperator>(value)) return number->getPointerOperand();
  if (Operator::getOpcode(value) != Instruction::Add) return value;
  const auto terms = cast<User>(value)->operands();
  if (any_of(terms, Inverted)) return value;
  const auto* term = find_if(terms, IsaPred<PtrToIntOperator>);
  return term == terms.end() ? value : cast<PtrToIntOperator>(term->get())->getPointerOperand();
}

Value* BaseOf(Value* value) {
  value = AsPointer(value);
  while (auto* address = dyn_cast<GEPOperator>(value)) value = address->getPointerOperand();
  return value;
}

class Pairs {
 public:
  Pairs(const Unit& unit, PointsTo& points_to) : unit_(unit), points_to_(points_to) {}

  bool Relates(User& user) {
    const auto relates = [&](Value* operand) {
      return isa<ConstantExpr>(operand) && Relates(*cast<User>(operand));
    };
    if (any_of(user.operands(), relates)) return true;
    switch (Operator::getOpcode(&user)) {
      // An address that has been through memory may be any number.
      case Instruction::ICmp:
        if (cast<ICmpInst>(user).isEquality()) return MayPair(user.getOperand(0), user.getOperand(1));
        [[fallthrough]];
      case Instruction::Sub: return AreAliases(user.getOperand(0), user.getOperand(1));
      // LLVM writes a - b - 1 as a + ~b.
      case Instruction::Add:
        return AreAliases(user.getOperand(0), Inverted(user.getOperand(1))) ||
               AreAliases(user.getOperand(1), Inverted(user.getOperand(0)));
      default: return false;
    }
  }

 private:
  bool AreAliases(Value* a, Value* b) {
    const auto is_address = [](Value* value) { return AsPointer(value)->getType()->isPointerTy(); };
    return b != nullptr && (is_address(a) || is_address(b)) && MayPair(a, b);
  }

  /// Follows both through the choices that made them, since the two ends of a range that a branch
  /// has chosen are in the same object.
  bool MayPair(Value* a, Value* b) {
    a = BaseOf(a);
    b = BaseOf(b);
    if (a == b || !seen_.insert({a, b}).second || !MayOverlap(points_to_.Of(a), points_to_.Of(b)))
      return false;
    if (seen_.size() > kMaxPairs) return true;
    if (auto *x = dyn_cast<SelectInst>(a), *y = dyn_cast<SelectInst>(b);
        x != nullptr && y != nullptr && x->getCondition() == y->getCondition()) {
      return MayPair(x->getTrueValue(), y->getTrueValue()) || MayPair(x->getFalseValue(), y->getFalseValue());
    }
    if (auto *x = dyn_cast<PHINode>(a), *y = dyn_cast<PHINode>(b);
        x != nullptr && y != nullptr && x->getParent() == y->getParent()) {
      return any_of(x->blocks(), [&](const BasicBlock* from) {
        return MayPair(x->getIncomingValueForBlock(from), y->getIncomingValueForBlock(from));
      });
    }
    // The later choice is undone first, so that it can lead back to the earlier.
    if (Height(b) > Height(a)) std::swap(a, b);
    const SmallVector<Value*> choices = ChoicesOf(a);
    return choices.empty() || any_of(choices, [&](Value* choice) { return MayPair(choice, b); });
  }

  static SmallVector<Value*> ChoicesOf(Value* value) {
    if (!isa<PHINode, SelectInst>(value)) return {};
    return to_vector(map_range(drop_begin(cast<User>(value)->operands(), isa<SelectInst>(value) ? 1 : 0),
                               [](Value* choice) { return BaseOf(choice); }));
  }

  /// How many choices lead to the value.
  static std::size_t Height(Value* value) {
    SmallVector<Value*> pending{value};
    SmallPtrSet<Value*, 8> choices;
    while (!pending.empty()) {
      Value* next = pending.pop_back_val();
      if (isa<PHINode, SelectInst>(next) && choices.insert(next).second) pending.append(ChoicesOf(next));
    }
    return choices.size();
  }

  bool MayOverlap(const Targets& a, const Targets& b) const {
    const auto is_outside = [&](const Value* object) { return IsShared(object) || IsNamed(object); };
    const auto meets = [&](const Targets& host, const Targets& own) {
      return (host.foreign || host.piece) && any_of(own.objects, is_outside);
    };
    if (meets(a, b) || meets(b, a)) return true;
    return any_of(a.objects, [&](const Value* x) {
      return any_of(b.objects, [&](const Value* y) { return MayOverlap(x, y); });
    });
  }

  bool MayOverlap(const Value* a, const Value* b) const {
    if (a == b || (IsNamed(a) && IsNamed(b))) return false;
    const auto refers_to_table = [&](const Value* reference, const Value* table) {
      return unit_.Is(reference, ir::ObjectKind::kHost) && isa<GlobalVariable>(table) && IsNamed(table);
    };
    return (IsShared(a) && IsShared(b)) || refers_to_table(a, b) || refers_to_table(b, a);
  }

  bool IsShared(const Value* object) const {
    return unit_.Is(object, ir::ObjectKind::kHost) || unit_.Is(object, ir::ObjectKind::kStream);
  }

  /// A variable, table or function that the kernel names. No two of them overlap.
  bool IsNamed(const Value* object) const {
    const Storage* storage = unit_.Find(object);
    return storage == nullptr ? isa<GlobalValue>(object)
                              : storage->variable != nullptr && storage->object.path.empty();
  }

  static constexpr std::size_t kMaxPairs = 1024;
  const Unit& unit_;
  PointsTo& points_to_;
  DenseSet<std::pair<Value*, Value*>> seen_;
};

}  // namespace

bool RelatesAliases(const Unit& unit, PointsTo& points_to, Instruction& instruction) {
  return Pairs(unit, points_to).Relates(instruction);
}

}  // namespace pbricks::frontend

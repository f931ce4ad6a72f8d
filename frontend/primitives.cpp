#include "frontend/primitives.hpp"

#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <set>

#include "frontend/atomics.hpp"
#include "frontend/builtins.hpp"
#include "frontend/source.hpp"

namespace pbricks::frontend {
using namespace llvm;
namespace {

using ir::Op;

/// A primitive that is one instruction. The numbers say which arguments become what; -1 is none.
struct Direct {
  StringRef name;
  Op op;
  int a;
  int b;
  std::array<int, 2> operands;
};

constexpr std::array<Direct, 17> kDirect = {{
    {"Position", Op::kPosition, 1, -1, {-1, -1}},
    {"Index", Op::kIndex, -1, -1, {-1, -1}},
    {"Extent", Op::kExtent, 1, 2, {-1, -1}},
    {"RowLength", Op::kExtent, 1, 2, {-1, -1}},
    {"RowTarget", Op::kTarget, 1, -1, {2, -1}},
    {"Neighbor", Op::kNeighbor, 1, -1, {2, -1}},
    {"Reduce", Op::kReduce, 1, 2, {3, -1}},
    {"Atomic", Op::kAtomic, -1, 1, {0, 2}},
    {"LocalPosition", Op::kLocalPosition, 1, -1, {-1, -1}},
    {"GroupPosition", Op::kGroupPosition, 1, -1, {-1, -1}},
    {"Barrier", Op::kBarrier, -1, -1, {-1, -1}},
    // Until it is emitted, `a` tells a reduction from the two scans.
    {"GroupCombine", Op::kGroupReduce, 1, 2, {3, -1}},
    {"Broadcast", Op::kBroadcast, -1, -1, {1, 2}},
    {"SubGroupSize", Op::kSubGroupSize, -1, -1, {-1, -1}},
    {"Lane", Op::kLane, -1, -1, {-1, -1}},
    {"Shuffle", Op::kShuffle, -1, -1, {1, 2}},
    {"Ballot", Op::kBallot, -1, -1, {1, -1}},
}};

Value* LowerWideReduce(Builder& builder, CallInst& call) {
  Value* combiner = call.getArgOperand(2);
  // In strict C++ the standard library does not know this type to be unsigned, so the header cannot.
  if (StringRef(ReadableName(call.getCalledOperand()->getName())).contains("unsigned")) {
    for (const auto [from, to] :
         {std::pair(ir::Combiner::kMin, ir::Combiner::kUMin), {ir::Combiner::kMax, ir::Combiner::kUMax}}) {
      const auto number = [&](ir::Combiner value) {
        return ConstantInt::get(combiner->getType(), static_cast<int>(value));
      };
      combiner = builder.CreateSelect(builder.CreateICmpEQ(combiner, number(from)), number(to), combiner);
    }
  }
  Value* value = call.getArgOperand(3);
  Value* low = builder.CreateTrunc(value, builder.getInt64Ty());
  Value* high = builder.CreateTrunc(builder.CreateLShr(value, 64), builder.getInt64Ty());
  return CreateOp(builder, Op::kWideReduce, call.getType(), {low, high}, call.getArgOperand(1), combiner);
}

Value* LowerDirect(Builder& builder, const Direct& direct, CallInst& call) {
  const auto argument = [&](int index) { return index < 0 ? nullptr : call.getArgOperand(index); };
  SmallVector<Value*> operands;
  for (const int index : direct.operands) {
    if (index >= 0) operands.push_back(argument(index));
  }
  if (direct.op == Op::kReduce && operands[0]->getType()->isIntegerTy(128))
    return LowerWideReduce(builder, call);
  return CreateOp(builder, direct.op, call.getType(), operands, argument(direct.a), argument(direct.b));
}

void LowerCheckBelow(Builder& builder, CallInst& call) {
  Value* value = call.getArgOperand(0);
  Value* kind = builder.CreateZExt(call.getArgOperand(2), builder.getInt32Ty());
  CallInst* check = CreateCheck(builder, {.holds = builder.CreateICmpULT(value, call.getArgOperand(1)),
                                          .value = value,
                                          .parameter = call.getArgOperand(3),
                                          .file = call.getArgOperand(4),
                                          .line = call.getArgOperand(5)});
  check->setArgOperand(kCheckKind, kind);
  // An `int` position that is widened again is then the position itself, and stays linear.
  auto* narrow = dyn_cast<TruncInst>(call.getNextNode());
  if (narrow != nullptr && narrow->getOperand(0) == value && narrow->getType()->isIntegerTy(32) &&
      ConstantOf(call.getArgOperand(2)) == static_cast<int>(ir::SiteKind::kIntOverflow)) {
    narrow->setHasNoSignedWrap(true);
    narrow->setHasNoUnsignedWrap(true);
  }
}

void LowerCheckRank(Builder& builder, CallInst& call) {
  Value* rank = builder.CreateSExt(call.getArgOperand(2), builder.getInt64Ty());
  Value* actual = CreateOp(builder, Op::kExtent, builder.getInt64Ty(), {}, call.getArgOperand(1),
                           builder.getInt32(static_cast<int>(ir::Measure::kRank)));
  CreateCheck(builder, {.kind = ir::SiteKind::kRank,
                        .holds = builder.CreateICmpEQ(actual, rank),
                        .value = rank,
                        .parameter = call.getArgOperand(1),
                        .file = call.getArgOperand(3),
                        .line = call.getArgOperand(4)});
}

void LowerPrimitive(CallInst& call) {
  const StringRef name = PrimitiveName(call.getCalledOperand());
  if (name.empty()) return;
  Builder builder(&call);
  const auto argument = [&](unsigned index) { return call.getArgOperand(index); };
  const auto* direct = find_if(kDirect, [&](const Direct& row) { return row.name == name; });
  if (direct != kDirect.end()) return Replace(call, LowerDirect(builder, *direct, call));
  if (name == "Value") return Replace(call, CreateBase(builder, argument(1)));
  if (name == "Element" || name == "RowElement")
    return Replace(call, CreateSlot(builder, CreateBase(builder, argument(1)), argument(2), argument(3)));
  if (name == "CompareExchange")
    return Replace(call, CreateCompareExchange(builder, argument(0), argument(1), argument(2)));
  if (name == "CheckBelow") LowerCheckBelow(builder, call);
  if (name == "CheckRank") LowerCheckRank(builder, call);
  if (name == "CheckBelow" || name == "CheckRank" || name == "Declare") Replace(call, nullptr);
}

/// The operand of a builtin that holds a parameter's number.
std::optional<unsigned> ParameterOperand(const CallInst& call) {
  if (BuiltinOf(&call) == Builtin::kBase) return 0;
  if (BuiltinOf(&call) == Builtin::kCheck) return kCheckParameter;
  const std::optional<Op> op = OpOf(&call);
  return op && ir::Info(*op).a == ir::Immediate::kParameter ? std::optional<unsigned>(kOpA) : std::nullopt;
}

bool CollectConstants(const Value* value, SmallPtrSetImpl<const Value*>& seen, std::set<int>& constants) {
  if (!seen.insert(value).second || isa<UndefValue>(value)) return true;
  if (const auto constant = ConstantOf(value)) return constants.insert(static_cast<int>(*constant)), true;
  const auto collect = [&](const Value* operand) { return CollectConstants(operand, seen, constants); };
  if (const auto* select = dyn_cast<SelectInst>(value))
    return all_of(drop_begin(select->operands()), collect);
  return isa<PHINode>(value) && all_of(cast<PHINode>(value)->operands(), collect);
}

/// Whether a Reduce<T> could have made the call.
bool Reduces(const CallInst& call, const Unit& unit, int parameter) {
  Type* type = call.getArgOperand(kOpFirst)->getType();
  const std::int64_t size = unit.Layout().getTypeAllocSize(type) * (call.arg_size() - kOpFirst);
  if (unit.parameters[parameter].element_size != size) return false;
  const StringRef name = unit.reduced_types[parameter];
  const bool is_real = name.contains_insensitive("float") || name.contains("double") || name.contains("bf16");
  if (is_real || type->isFloatingPointTy()) return is_real && type->isFloatingPointTy();
  const auto combiner = static_cast<ir::Combiner>(ConstantOf(call.getArgOperand(kOpB)).value_or(0));
  const bool is_unsigned =
      name.starts_with("unsigned") || name == "bool" || (name.starts_with("char") && name != "char");
  if (combiner == ir::Combiner::kMin || combiner == ir::Combiner::kMax) return !is_unsigned;
  // The sign of these two depends on the target.
  return combiner <= ir::Combiner::kMul || is_unsigned || name == "char" || name == "wchar_t";
}

bool Accepts(const CallInst& call, const Unit& unit, int parameter) {
  using Kind = ir::ParameterKind;
  const Kind kind = parameter == ir::kDomain ? Kind::kItem : unit.parameters[parameter].kind;
  if (OpOf(&call) == Op::kReduce || OpOf(&call) == Op::kWideReduce)
    return kind == Kind::kReduce && Reduces(call, unit, parameter);
  if (kind <= Kind::kScatter || kind == Kind::kGroupArray) return true;
  if (BuiltinOf(&call) == Builtin::kBase) return kind == Kind::kCustomReduce;
  return parameter == ir::kDomain || kind == Kind::kGroupItem;
}

std::vector<int> Candidates(const Unit& unit, const CallInst& call, const Value* number) {
  SmallPtrSet<const Value*, 8> seen;
  std::set<int> constants;
  const bool is_known = CollectConstants(number, seen, constants);
  std::vector<int> candidates;
  for (int parameter = ir::kDomain; parameter < static_cast<int>(unit.parameters.size()); ++parameter) {
    if ((!is_known || constants.contains(parameter)) && Accepts(call, unit, parameter))
      candidates.push_back(parameter);
  }
  return candidates;
}

void Dispatch(const Unit& unit, CallInst& call, unsigned operand) {
  Value* number = call.getArgOperand(operand);
  Value* result = nullptr;
  for (const int candidate : Candidates(unit, call, number)) {
    Builder builder(&call);
    Value* constant = ConstantInt::getSigned(number->getType(), candidate);
    Value* is_chosen = builder.CreateICmpEQ(number, constant);
    Instruction* copy = call.clone();
    copy->setOperand(operand, constant);
    if (BuiltinOf(&call) == Builtin::kCheck) {
      copy->setOperand(kCheckHolds,
                       builder.CreateOr(call.getArgOperand(kCheckHolds), builder.CreateNot(is_chosen)));
      builder.Insert(copy);
    } else if (call.getType()->isVoidTy()) {
      copy->insertBefore(SplitBlockAndInsertIfThen(is_chosen, call.getIterator(), false)->getIterator());
    } else {
      builder.Insert(copy);
      result = result == nullptr ? copy : builder.CreateSelect(is_chosen, copy, result);
    }
  }
  Replace(call, result != nullptr || call.getType()->isVoidTy() ? result : PoisonValue::get(call.getType()));
}

}  // namespace

void LowerPrimitives(Function& function) {
  for (CallInst* call : All<CallInst>(function)) LowerPrimitive(*call);
}

void DispatchOnParameters(Unit& unit) {
  for (CallInst* call : All<CallInst>(*unit.entry)) {
    const std::optional<unsigned> operand = ParameterOperand(*call);
    if (operand && !isa<ConstantInt>(call->getArgOperand(*operand))) Dispatch(unit, *call, *operand);
  }
}

}  // namespace pbricks::frontend

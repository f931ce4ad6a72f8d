// A product in which zero wins takes four instructions in place of one, and hides a loop's sum of products
// from the schedules. It differs from a plain product only where that is a NaN, and a derivative is linear,
// so the NaN reaches a result unless it does not matter. So a first pass multiplies plainly. An element with
// a NaN among its results changes nothing and raises a flag, and a second pass runs just those elements with
// the guards.
//
// The derivative of the side that a `select` did not take is a zero which is likely to meet a NaN. The
// products that follow from it still test that one factor in the first pass.
#include "ir/derivatives/repairs.hpp"

#include <algorithm>
#include <utility>

#include "ir/analysis/usage.hpp"
#include "ir/derivatives/rules.hpp"

namespace pbricks::ir::derivatives {
namespace {

bool IsResult(const Draft& draft, const Instruction& write) {
  if (write.op != Op::kStore) return write.op == Op::kReduce;
  const Object& object = draft.kernel.objects[write.a];
  return object.kind == ObjectKind::kStream &&
         draft.kernel.parameters[object.parameter].kind == ParameterKind::kOutput;
}

/// True if an element can hold back all that it leaves behind until its end.
bool CanHoldBack(const Draft& draft) {
  const Kernel& kernel = draft.kernel;
  const auto lasts = [&](const Instruction& one) {
    if (!IsAccess(one) || one.op == Op::kLoad)
      return one.op == Op::kReduce || Info(one.op).effect == Effect::kConvergent;
    const Object& object = kernel.objects[one.a];
    return !IsPrivate(object) && draft.sources[object.parameter].kind != Source::Kind::kLog;
  };
  return !IsTerminator(kernel.body.back()) && std::ranges::all_of(kernel.body, [&](const Instruction& one) {
    return IsResult(draft, one) || !Contains(one, lasts);
  });
}

bool HasGuardsInLoops(const Kernel& kernel) {
  return Contains(kernel.body,
                  [](const Instruction& loop) { return loop.op == Op::kLoop && Contains(loop, IsGuard); });
}

void DropGuards(Kernel& kernel) {
  const Definitions definitions(kernel);
  std::set<Reg> masked;
  const auto is_masked = [&](Reg reg) { return masked.contains(reg); };
  Walk(kernel.body, [&](const Instruction& one) {
    if (Info(one.op).effect != Effect::kPure || !IsFloat(kernel.TypeOf(one.Result()))) return;
    const auto is_zero = [&](Reg reg) { return definitions.Constant(reg) == 0; };
    const bool masks = one.op == Op::kSelect && !IsGuard(one) && std::ranges::any_of(one.operands, is_zero);
    if (masks || std::ranges::any_of(one.operands, is_masked)) masked.insert(one.Result());
  });
  // Each guard keeps its register, which `definitions` may name as a later guard's factor.
  Expand(kernel, [&](Builder& builder, const Instruction& guard, Reg&) {
    if (!IsGuard(guard)) return false;
    const Reg change = definitions[guard.operands[1]].operands[0];
    Instruction weaker = guard;
    weaker.operands[0] =
        is_masked(change) ? builder.Binary(Op::kFNe, change, guard.operands[2]) : builder.Bool(true);
    builder.Append(std::move(weaker));
    return true;
  });
}

Draft Plain(Draft draft, Source flags) {
  Kernel& kernel = draft.kernel;
  DropGuards(kernel);
  const Usage usage = FindUsage(kernel);
  const int flag = draft.AddStream(ParameterKind::kOutput, 4, 4, flags);
  Region results;
  std::erase_if(kernel.body, [&](const Instruction& one) {
    if (IsResult(draft, one)) results.push_back(one);
    return IsResult(draft, one);
  });
  Builder builder = draft.AtEnd();
  Reg has_nan = builder.Bool(false);
  for (const Instruction& result : results) {
    const Reg value = result.operands.back();
    if (IsFloat(kernel.TypeOf(value)))
      has_nan = builder.Binary(Op::kOr, has_nan, builder.Binary(Op::kFNe, value, value));
  }
  for (Instruction& result : results) {
    Reg& value = result.operands.back();
    const Type type = kernel.TypeOf(value);
    if (result.op == Op::kReduce) {
      value = builder.Select(has_nan, builder.Const(type, 0), value);
    } else if (usage.parameters[kernel.objects[result.a].parameter].loads) {
      const Reg old = builder.Emit(Op::kLoad, type, {result.operands[0]}, result.a, result.b);
      value = builder.Select(has_nan, old, value);
    }
  }
  builder.Append(std::move(results));
  builder.Store(flag, OwnOffset(builder, flag), builder.Resize(has_nan, Type::kI32, false));
  return draft;
}

Draft Repair(Draft draft, Source flags) {
  const int flag = draft.AddStream(ParameterKind::kInput, 4, 4, flags);
  Region body = std::exchange(draft.kernel.body, {});
  Builder builder = draft.AtEnd();
  builder.When(builder.With(Op::kNe, builder.Load(Type::kI32, flag, OwnOffset(builder, flag)), 0),
               [&] { builder.Append(std::move(body)); });
  return draft;
}

}  // namespace

void AddWithRepair(Derivative& derivative, Draft draft, const Domain& domain) {
  Prune(draft);
  if (HasGuardsInLoops(draft.kernel) && FindUsage(draft.kernel).has_long_loops && CanHoldBack(draft)) {
    const Source flags = AddTemporary(derivative, {4, domain.shape, std::nullopt, domain.folded});
    derivative.passes.push_back(Finish(Plain(draft, flags), domain));
    draft = Repair(std::move(draft), flags);
  }
  derivative.passes.push_back(Finish(std::move(draft), domain));
}

}  // namespace pbricks::ir::derivatives

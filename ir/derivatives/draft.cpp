#include "ir/derivatives/draft.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "ir/analysis/usage.hpp"
#include "ir/definitions.hpp"
#include "ir/derivatives/rules.hpp"
#include "ir/passes/promote.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir::derivatives {
namespace {

template <class Test>
bool EraseIf(Region& region, const Test& test) {
  bool erased = std::erase_if(region, test) > 0;
  for (Instruction& instruction : region) {
    for (Region& inner : instruction.regions) erased |= EraseIf(inner, test);
  }
  return erased;
}

bool Lasts(const Draft& draft, const Object& object) {
  if (object.kind != ObjectKind::kStream) return false;
  const Source& source = draft.sources[object.parameter];
  return !source.is_copy && source.kind != Source::Kind::kLog;
}

/// By object: something depends on what it holds.
std::vector<bool> FindRead(const Kernel& kernel) {
  const std::vector<bool> used = FindUsedRegisters(kernel);
  std::vector<bool> read(kernel.objects.size());
  Walk(kernel.body, [&](const Instruction& access) {
    if (IsAccess(access) && !access.results.empty() && used[access.Result()]) read[access.a] = true;
  });
  return read;
}

/// Removes the writes to memory that does not outlive the pass, if nothing reads that memory afterwards.
/// `is_read` says by object what the code after the region reads, and gets what the region does.
bool EraseIdleWrites(const Draft& draft, Region& region, const std::vector<bool>& used,
                     std::vector<bool>& is_read) {
  const auto note = [&](const Instruction& one) {
    if (IsAccess(one) && !one.results.empty() && used[one.Result()]) is_read[one.a] = true;
  };
  bool erased = false;
  Region kept;
  for (Instruction& one : std::views::reverse(region)) {
    if (one.op == Op::kLoop) Walk(one.regions[0], note);
    for (Region& inner : std::views::reverse(one.regions))
      erased |= EraseIdleWrites(draft, inner, used, is_read);
    note(one);
    if (!IsAccess(one) || is_read[one.a] || Lasts(draft, draft.kernel.objects[one.a]))
      kept.push_back(std::move(one));
  }
  erased |= kept.size() < region.size();
  region.assign(std::move_iterator(kept.rbegin()), std::move_iterator(kept.rend()));
  return erased;
}

/// The original launch ended, so a loop that only takes time can go.
bool IsIdleLoop(const Instruction& loop) {
  if (loop.op != Op::kLoop || !loop.results.empty()) return false;
  std::set<Label> inner;
  return !Contains(loop, [&](const Instruction& instruction) {
    const Effect effect = Info(instruction.op).effect;
    if (effect == Effect::kConstruct) inner.insert(instruction.a);
    if (IsBranch(instruction)) return !inner.contains(instruction.a);
    return effect != Effect::kPure && effect != Effect::kRead && effect != Effect::kConstruct;
  });
}

void RemoveUnusedObjects(Kernel& kernel) {
  std::vector<int> renumbered(kernel.objects.size(), -1);
  std::vector<Object> kept;
  Walk(kernel.body, [&](Instruction& access) {
    if (!IsAccess(access)) return;
    if (renumbered[access.a] < 0) {
      renumbered[access.a] = static_cast<int>(kept.size());
      kept.push_back(kernel.objects[access.a]);
    }
    access.a = renumbered[access.a];
  });
  kernel.objects = std::move(kept);
}

/// A GatherStream that nothing reads needs no memory, and has any shape.
void UnbindUnused(Draft& draft, bool on_own_domain) {
  Kernel& kernel = draft.kernel;
  std::vector<bool> used(kernel.parameters.size());
  std::vector<bool> written(kernel.parameters.size());
  Walk(kernel.body, [&](const Instruction& instruction) {
    const std::int64_t parameter = IsAccess(instruction)           ? kernel.objects[instruction.a].parameter
                                   : instruction.op == Op::kReduce ? instruction.a
                                                                   : -1;
    if (parameter < 0) return;
    used[parameter] = true;
    if (instruction.op != Op::kLoad) written[parameter] = true;
  });
  for (std::size_t index = 0; index < used.size(); ++index) {
    ParameterKind& kind = kernel.parameters[index].kind;
    Source& source = draft.sources[index];
    if (kind == ParameterKind::kScatter && !written[index]) {
      kind = ParameterKind::kGather;
      source.is_copy = false;
    }
    const bool is_shape = kind == ParameterKind::kItem || kind == ParameterKind::kGroupItem;
    if (used[index] || kind >= ParameterKind::kConstant || (is_shape && on_own_domain)) continue;
    kind = ParameterKind::kGather;
    source = {Source::Kind::kShape, source.kind <= Source::Kind::kWanted ? source.index : kSingle};
  }
}

}  // namespace

int Draft::AddParameter(ParameterKind kind, std::int64_t element_size, Source source) {
  kernel.parameters.push_back({kind, element_size});
  sources.push_back(source);
  return static_cast<int>(sources.size() - 1);
}

int Draft::AddStream(ParameterKind kind, std::int64_t element_size, std::int64_t alignment, Source source) {
  return kernel.AddObject({.kind = ObjectKind::kStream,
                           .parameter = AddParameter(kind, element_size, source),
                           .alignment = alignment});
}

int Draft::AddLike(int like, ParameterKind kind, Source source) {
  return AddStream(kind, ParameterOf(like).element_size, kernel.objects[like].alignment, source);
}

void Draft::Prepend(const std::function<void(Builder&)>& emit) {
  Region rest = std::exchange(kernel.body, {});
  Builder builder = AtEnd();
  emit(builder);
  builder.Append(std::move(rest));
}

Draft Draft::Blank() const {
  Draft blank = *this;
  blank.kernel.body.clear();
  return blank;
}

Source AddTemporary(Derivative& derivative, const Temporary& temporary) {
  derivative.temporaries.push_back(temporary);
  return {Source::Kind::kTemporary, static_cast<int>(derivative.temporaries.size() - 1)};
}

Reg OwnOffset(Builder& builder, int object, std::int64_t member) {
  const Kernel& kernel = builder.GetKernel();
  const std::int64_t size = kernel.parameters[kernel.objects[object].parameter].element_size;
  return builder.With(Op::kAdd, builder.With(Op::kMul, builder.Emit(Op::kIndex, Type::kI64), size), member);
}

Reg IndexAt(Builder& builder, const Shift& shift) {
  Reg flat = builder.I64(0);
  for (const int axis : {2, 1, 0}) {
    flat = builder.Mul(flat, builder.Extent(kDomain, static_cast<Measure>(axis)));
    flat = builder.Add(flat, builder.Emit(Op::kNeighbor, Type::kI64, {shift[axis]}, axis));
  }
  return flat;
}

Reg Convert(Builder& builder, Reg value, Type type) {
  return builder.TypeOf(value) == type ? value : builder.FromWord(builder.ToWord(value), type);
}

void AddInPlace(Builder& builder, int object, Reg offset, Reg value) {
  const Reg old = builder.Load(builder.TypeOf(value), object, offset);
  builder.Store(object, offset, builder.Binary(Op::kFAdd, old, value));
}

void Promote(Kernel& kernel, const std::vector<int>& objects) {
  const Definitions definitions(kernel);
  std::set<std::int64_t> promoted(objects.begin(), objects.end());
  Walk(kernel.body, [&](const Instruction& access) {
    if (!IsAccess(access)) return;
    const bool is_plain = access.op == Op::kLoad || access.op == Op::kStore;
    if (!is_plain || !definitions.Constant(access.operands[0])) promoted.erase(access.a);
  });
  const auto first = static_cast<int>(kernel.objects.size());
  kernel.objects.resize(first + promoted.size());
  Walk(kernel.body, [&](Instruction& access) {
    if (IsAccess(access) && promoted.contains(access.a))
      access.a = first + std::distance(promoted.begin(), promoted.find(access.a));
  });
  PromoteToRegisters(kernel, first);
}

double CostOf(const Kernel& kernel, const Region& code) {
  constexpr double kFunction = 15;
  constexpr double kDivision = 10;
  double cost = 0;
  for (const Instruction& one : code) {
    for (const Region& inner : one.regions)
      cost += CostOf(kernel, inner) * (one.op == Op::kLoop ? kTypicalTrips : 1);
    if (!one.regions.empty() || one.results.empty() || !IsFloat(kernel.TypeOf(one.Result()))) continue;
    if (Info(one.op).a == Immediate::kFunction) {
      cost += kFunction;
    } else if (one.op == Op::kFDiv || one.op == Op::kSqrt) {
      cost += kDivision;
    } else if (one.op != Op::kConst && one.op != Op::kSelect && one.op != Op::kFNeg) {
      ++cost;
    }
  }
  return cost;
}

void Prune(Draft& draft) {
  Kernel& kernel = draft.kernel;
  for (bool changed = true; changed;) {
    Simplify(kernel);
    std::vector<bool> is_read(kernel.objects.size());
    changed = EraseIdleWrites(draft, kernel.body, FindUsedRegisters(kernel), is_read);
    changed |= EraseIf(kernel.body, IsIdleLoop);
  }
}

Draft Only(Draft draft, const std::function<bool(const Instruction&)>& keep) {
  const Kernel& kernel = draft.kernel;
  const std::vector<bool> read = FindRead(kernel);
  std::set<std::int64_t> kept;
  Walk(kernel.body, [&](const Instruction& access) {
    if (IsAccess(access) && keep(access)) kept.insert(access.a);
  });
  EraseIf(draft.kernel.body, [&](const Instruction& write) {
    if (write.op == Op::kCheck) return draft.passed.contains(write.a);
    if (write.op == Op::kReduce) return !keep(write);
    if (!IsAccess(write) || write.op == Op::kLoad || keep(write)) return false;
    if (!Lasts(draft, kernel.objects[write.a])) return false;
    if (!read[write.a] || kept.contains(write.a)) return true;
    draft.SourceOf(write.a).is_copy = true;
    return false;
  });
  Prune(draft);
  return draft;
}

Pass Finish(Draft draft, const Domain& domain) {
  Walk(draft.kernel.body, [](Instruction& one) {
    if (IsGuard(one)) one.a = 0;
  });
  EraseIf(draft.kernel.body,
          [&](const Instruction& check) { return check.op == Op::kCheck && draft.passed.contains(check.a); });
  Prune(draft);
  RemoveUnusedObjects(draft.kernel);
  UnbindUnused(draft, domain.shape == kDomain);
  return {std::move(draft.kernel), std::move(draft.sources), domain};
}

}  // namespace pbricks::ir::derivatives

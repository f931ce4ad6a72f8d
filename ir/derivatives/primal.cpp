#include "ir/derivatives/primal.hpp"

#include <algorithm>
#include <utility>

#include "ir/analysis/ranges.hpp"
#include "ir/analysis/usage.hpp"
#include "ir/derivatives/linear_reductions.hpp"
#include "ir/derivatives/localize.hpp"
#include "ir/derivatives/member_arrays.hpp"
#include "ir/derivatives/retype.hpp"
#include "ir/derivatives/short_loops.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::ir::derivatives {
namespace {

/// Which of the original's `sites` a second run is sure to pass as the first did. It may round differently,
/// so none is if a float decides a branch or is turned into an index.
std::set<std::int64_t> FindPassed(const Kernel& kernel, std::int64_t sites) {
  std::vector<bool> rounded(kernel.registers.size());
  const auto is_rounded = [&](Reg reg) { return rounded[reg]; };
  const bool may_differ = Contains(kernel.body, [&](const Instruction& instruction) {
    const auto& operands = instruction.operands;
    const auto escapes = [&](Reg reg) { return rounded[reg] && !IsFloat(kernel.TypeOf(reg)); };
    if (Info(instruction.op).effect != Effect::kPure && std::ranges::any_of(operands, escapes)) return true;
    for (const Regs* regs : {&instruction.results, &instruction.parameters}) {
      for (const Reg reg : *regs)
        rounded[reg] = IsFloat(kernel.TypeOf(reg)) ||
                       (instruction.regions.empty() && std::ranges::any_of(operands, is_rounded));
    }
    return false;
  });
  std::set<std::int64_t> passed;
  for (std::int64_t site = 0; site < sites; ++site) {
    const SiteKind kind = kernel.sites[site].kind;
    if (!may_differ || kind == SiteKind::kRank || kind == SiteKind::kIntOverflow) passed.insert(site);
  }
  return passed;
}

/// A scatter that is only read is a gather, whose derivative is summed in a fixed order.
void NarrowScatters(Kernel& kernel, const Question& question) {
  const Usage usage = FindUsage(kernel);
  for (std::size_t index = 0; index < kernel.parameters.size(); ++index) {
    const ParameterUsage& use = usage.parameters[index];
    ParameterKind& kind = kernel.parameters[index].kind;
    if (kind == ParameterKind::kScatter && !use.stores && !use.atomics && !question.roles[index].in_rows)
      kind = ParameterKind::kGather;
  }
}

void Specialize(Kernel& kernel, const std::map<HostValue, Bits>& values) {
  const Definitions definitions(kernel);
  Expand(kernel, [&](Builder& builder, const Instruction& load, Reg& replacement) {
    const auto offset = load.op == Op::kLoad ? definitions.Constant(load.operands[0]) : std::nullopt;
    if (!offset) return false;
    const auto known = values.find({static_cast<int>(load.a), *offset, kernel.TypeOf(load.Result())});
    if (known != values.end())
      replacement = builder.Const(known->first.type, static_cast<std::int64_t>(known->second));
    return replacement != kNoReg;
  });
  Simplify(kernel);
}

Draft StartDraft(const Kernel& original, const Question& question) {
  Draft draft{.kernel = original};
  Kernel& kernel = draft.kernel;
  // The launch has found them, and they are parameters like any other.
  kernel.captures.clear();
  NarrowScatters(kernel, question);
  for (int parameter = 0; parameter < std::ssize(kernel.parameters); ++parameter) {
    const bool is_data = kernel.parameters[parameter].kind <= ParameterKind::kScatter;
    draft.sources.push_back({is_data ? Source::Kind::kValue : Source::Kind::kShape, parameter});
  }
  Expand(kernel, [&](Builder& builder, const Instruction& instruction, Reg& replacement) {
    if (instruction.op != Op::kExtent) return instruction.op == Op::kPrint;
    const int owner = ShapeOwner(kernel, static_cast<int>(instruction.a));
    const auto measure = static_cast<Measure>(instruction.b);
    const auto shape = question.shapes.find(owner);
    const bool is_known = shape != question.shapes.end() && (owner < 0 || !question.roles[owner].in_rows);
    replacement = is_known ? builder.I64(shape->second.Get(measure)) : builder.Extent(owner, measure);
    return true;
  });
  Specialize(kernel, question.values);
  for (int object = 0, count = static_cast<int>(kernel.objects.size()); object < count; ++object) {
    if (kernel.objects[object].kind == ObjectKind::kStream &&
        draft.ParameterOf(object).kind == ParameterKind::kOutput)
      Localize(kernel, object, {}, false);
  }
  Simplify(kernel);
  return draft;
}

/// Also counts what a launch leaves as it was.
std::vector<Numbers> ResultsOf(const Kernel& kernel, const Question& question, const Contents& contents) {
  std::vector<Numbers> results = contents.results;
  std::vector<bool> has_object(results.size());
  for (const Object& object : kernel.objects) {
    if (object.kind == ObjectKind::kStream) has_object[object.parameter] = true;
  }
  for (std::size_t parameter = 0; parameter < results.size(); ++parameter) {
    const ParameterKind kind = kernel.parameters[parameter].kind;
    const Numbers& before = question.roles[parameter].active;
    if (kind == ParameterKind::kCustomReduce && !before.empty()) {
      throw NoDerivative(
          "the target of a Reduce with its own operator is active; use the built-in operators, "
          "or WithDerivative");
    }
    const bool is_written =
        kind == ParameterKind::kOutput || kind == ParameterKind::kScatter || kind == ParameterKind::kReduce;
    if (is_written && !has_object[parameter] && results[parameter].empty()) results[parameter] = before;
  }
  return results;
}

bool HasAny(const std::vector<Numbers>& results) {
  return std::ranges::any_of(results, [](const Numbers& numbers) { return !numbers.empty(); });
}

/// Those with an operator of their own, and those of wide integers.
void DropPassiveReductions(Kernel& kernel) {
  Expand(kernel, [&](Builder& builder, const Instruction& access, Reg& replacement) {
    if (!IsAccess(access) || kernel.objects[access.a].kind != ObjectKind::kAccumulator)
      return access.op == Op::kWideReduce;
    if (!access.results.empty()) replacement = builder.Const(kernel.TypeOf(access.Result()), 0);
    return true;
  });
  for (Object& object : kernel.objects) {
    if (object.kind == ObjectKind::kAccumulator) object = {};
  }
}

}  // namespace

bool Primal::IsOutput(std::int64_t object) const {
  const Object& declared = draft.kernel.objects[object];
  return declared.kind == ObjectKind::kStream &&
         draft.kernel.parameters[declared.parameter].kind == ParameterKind::kOutput;
}

bool UsesAtomicResults(const Kernel& kernel) {
  std::vector<bool> is_atomic(kernel.registers.size());
  return Contains(kernel.body, [&](const Instruction& instruction) {
    if (instruction.op == Op::kAtomic || instruction.op == Op::kCompareExchange)
      is_atomic[instruction.Result()] = true;
    return std::ranges::any_of(instruction.operands, [&](Reg reg) { return is_atomic[reg]; });
  });
}

Primal Prepare(const Kernel& original, const Question& question, bool unrolls) {
  Primal primal{StartDraft(original, question)};
  UnrollCopies(primal.draft, question);
  if (unrolls) UnrollShortLoops(primal.draft, question);
  Kernel& kernel = primal.draft.kernel;
  BoundMemberIndices(kernel, question.roles);
  const Contents raw = FindContents(kernel, question.roles);
  primal.derivative.results = ResultsOf(kernel, question, raw);
  primal.derivative.efforts.resize(kernel.parameters.size());
  if (HasAny(primal.derivative.results) && UsesAtomicResults(kernel)) {
    throw NoDerivative(
        "the kernel has active data and uses the result of an atomic; move the atomic to a launch of its "
        "own, or use WithDerivative");
  }
  Retype(kernel, raw);
  DropPassiveReductions(kernel);
  primal.draft.passed = FindPassed(kernel, std::ssize(original.sites));

  std::vector<Role> roles = question.roles;
  primal.contents = FindContents(kernel, roles);
  const std::set<Reg> detached = MakeReductionsLinear(primal, roles);
  primal.contents = FindContents(kernel, roles, detached);
  primal.is_loaded.resize(kernel.objects.size());
  primal.is_stored.resize(kernel.objects.size());
  Walk(kernel.body, [&](const Instruction& access) {
    if (access.op == Op::kLoad) primal.is_loaded[access.a] = true;
    if (access.op == Op::kStore) primal.is_stored[access.a] = true;
  });
  return primal;
}

Draft StartDerived(const Primal& primal) {
  Draft draft = primal.draft.Blank();
  for (std::size_t parameter = 0; parameter < draft.sources.size(); ++parameter) {
    ParameterKind& kind = draft.kernel.parameters[parameter].kind;
    if (kind == ParameterKind::kOutput) kind = ParameterKind::kInput;
    if (kind == ParameterKind::kScatter) draft.sources[parameter].is_copy = true;
  }
  return draft;
}

int AddScratchShadow(Draft& draft, std::int64_t object) {
  Object shadow = draft.kernel.objects[object];
  if (shadow.kind == ObjectKind::kGroup) {
    shadow.parameter = draft.AddParameter(ParameterKind::kGroupArray, draft.ParameterOf(object).element_size,
                                          {Source::Kind::kShape, shadow.parameter});
    return draft.kernel.AddObject(shadow);
  }
  const int added = draft.kernel.AddObject(shadow);
  const Type word = (shadow.size | shadow.alignment) % 8 == 0 ? Type::kF64 : Type::kF32;
  draft.Prepend([&](Builder& builder) {
    Reg bytes = builder.I64(shadow.size);
    if (shadow.kind == ObjectKind::kStack)
      bytes = builder.Mul(bytes, builder.Emit(Op::kStackLimit, Type::kI64));
    const Reg begin = builder.I64(0);
    builder.For(begin, bytes, builder.I64(ByteWidth(word)),
                [&](Reg offset) { builder.Store(added, offset, builder.Const(word, 0)); });
  });
  return added;
}

}  // namespace pbricks::ir::derivatives

#include "codegen/groups/separate_lanes.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "ir/analysis/affine.hpp"
#include "ir/passes/simplify.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

/// The rest of `sum` if that is `lane` plus multiples of `lanes`.
std::optional<ir::Affine> WithoutLane(ir::Affine sum, const ir::Definitions& definitions, int lanes) {
  const auto is_lane = [&](const ir::Affine::Term& term) {
    return definitions[term.reg].op == Op::kLane && term.factor == 1;
  };
  const auto is_aligned = [&](const ir::Affine::Term& term) { return term.factor % lanes == 0; };
  if (std::erase_if(sum.terms, is_lane) != 1 || sum.constant % lanes != 0) return std::nullopt;
  return std::ranges::all_of(sum.terms, is_aligned) ? std::optional(sum) : std::nullopt;
}

/// For an operation with `constant` on its right, whose left is a multiple of `lanes` plus a lane:
/// whether the lane is kept in the result or lost, if it does not mix with the other bits.
std::optional<bool> KeepsLane(Op op, std::int64_t constant, int lanes) {
  const std::int64_t low_bits = constant & (lanes - 1);
  if (op == Op::kLShr || op == Op::kAShr) {
    if (constant >= std::countr_zero(static_cast<unsigned>(lanes))) return false;
  } else if (op == Op::kUDiv || op == Op::kURem) {
    if (constant > 0 && low_bits == 0) return op == Op::kURem;
  } else if (op == Op::kAnd) {
    if (low_bits == 0 || low_bits == lanes - 1) return low_bits != 0;
  } else if (op == Op::kXor || op == Op::kOr) {
    if (low_bits == 0) return true;
  }
  return std::nullopt;
}

Reg AddWithoutWrap(ir::Builder& builder, Reg left, Reg right) {
  const Reg sum = builder.GetKernel().NewRegister(builder.TypeOf(left));
  builder.Append({.op = Op::kAdd, .no_signed_wrap = true, .results = {sum}, .operands = {left, right}});
  return sum;
}

Reg LaneAs(ir::Builder& builder, Type type) {
  return builder.Resize(builder.Emit(Op::kLane, Type::kI32), type, true);
}

void SeparatePositions(ir::Kernel& kernel, int lanes) {
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& local, Reg& replacement) {
    if (local.op != Op::kLocalPosition || local.a != 0) return false;
    const Reg vector = builder.With(Op::kUDiv, builder.Emit(Op::kLocalPosition, Type::kI64), lanes);
    replacement = AddWithoutWrap(builder, builder.With(Op::kMul, vector, lanes), LaneAs(builder, Type::kI64));
    return true;
  });
}

/// The amount by which each trip raises a parameter without wrapping, if that is one constant.
std::optional<std::int64_t> FindStep(const ir::Instruction& loop, std::size_t number,
                                     const ir::Definitions& definitions) {
  std::optional<std::int64_t> step;
  const bool irregular = ir::Contains(loop, [&](const ir::Instruction& branch) {
    if (branch.op != Op::kContinue || branch.a != loop.a) return false;
    const ir::Definition sum = definitions[branch.operands[number]];
    const std::int64_t addend = definitions.Constant(sum.operands[1]).value_or(0);
    if (!step) step = addend;
    return sum.op != Op::kAdd || !sum.no_signed_wrap || sum.operands[0] != loop.parameters[number] ||
           addend <= 0 || step != addend;
  });
  return irregular ? std::nullopt : step;
}

/// Gives a loop a parameter that counts as one of its own does, but without the lane.
void CountForSubGroup(ir::Kernel& kernel, ir::Instruction& loop, std::size_t number, Reg first,
                      std::int64_t step) {
  const Reg own = loop.parameters[number];
  const Reg shared = loop.parameters[number] = kernel.NewRegister(kernel.TypeOf(own));
  loop.operands[number] = first;
  ir::Region trip;
  ir::Builder builder(kernel, trip);
  const Reg lane = LaneAs(builder, kernel.TypeOf(own));
  builder.Append({.op = Op::kAdd, .no_signed_wrap = true, .results = {own}, .operands = {shared, lane}});
  const Reg next = builder.With(Op::kAdd, shared, step);
  ir::Walk(loop.regions[0], [&](ir::Instruction& branch) {
    if (branch.op == Op::kContinue && branch.a == loop.a) branch.operands[number] = next;
  });
  builder.Append(std::move(loop.regions[0]));
  loop.regions[0] = std::move(trip);
}

class Separator {
 public:
  Separator(ir::Kernel& kernel, int lanes, const ir::Facts& facts)
      : kernel_(kernel),
        lanes_(lanes),
        ranges_(ir::FindRanges(kernel, facts, ir::DomainBounds(facts))),
        forms_(kernel, &ranges_) {}

  /// A narrow counter that starts at the lane would have to be extended lane by lane.
  void InCounters() {
    ir::Expand(kernel_, [&](ir::Builder& builder, const ir::Instruction& original, Reg&) {
      if (original.op != Op::kLoop) return false;
      ir::Instruction loop = original;
      for (std::size_t number = 0; number < loop.parameters.size(); ++number) {
        const Reg first = loop.operands[number];
        if (kernel_.TypeOf(first) != Type::kI32 || ranges_.values[first].low < INT32_MIN + lanes_) continue;
        const auto rest = WithoutLane(forms_.Of(first), forms_.GetDefinitions(), 1);
        const auto step = FindStep(loop, number, forms_.GetDefinitions());
        if (rest && step)
          CountForSubGroup(kernel_, loop, number,
                           builder.Resize(ir::Materialize(builder, *rest), Type::kI32, true), *step);
      }
      builder.Append(std::move(loop));
      return true;
    });
  }

  void InOperations() {
    const ir::Definitions& definitions = forms_.GetDefinitions();
    ir::Expand(kernel_, [&](ir::Builder& builder, const ir::Instruction& instruction, Reg& replacement) {
      if (instruction.operands.size() != 2 || ir::Info(instruction.op).effect != ir::Effect::kPure)
        return false;
      const Type type = kernel_.TypeOf(instruction.Result());
      const auto constant = definitions.Constant(instruction.operands[1]);
      if (!constant || !ir::IsInteger(type)) return false;
      const auto keeps = KeepsLane(instruction.op, *constant, lanes_);
      if (!keeps) return false;
      const auto rest = WithoutLane(forms_.Of(instruction.operands[0]), definitions, lanes_);
      if (!rest) return false;
      // The original stays for now, since another sum may name it.
      builder.Append(instruction);
      replacement = builder.With(instruction.op, builder.Resize(ir::Materialize(builder, *rest), type, true),
                                 *constant);
      if (*keeps) replacement = AddWithoutWrap(builder, replacement, LaneAs(builder, type));
      return true;
    });
  }

 private:
  ir::Kernel& kernel_;
  int lanes_;
  ir::Ranges ranges_;
  ir::AffineForms forms_;
};

}  // namespace

void SeparateLanes(ir::Kernel& kernel, int lanes, const ir::Facts& facts) {
  if (lanes == 1) return;
  SeparatePositions(kernel, lanes);
  ir::Simplify(kernel);
  if (ir::Uses(kernel.body, Op::kLoop)) {
    Separator(kernel, lanes, facts).InCounters();
    ir::Simplify(kernel);
  }
  Separator(kernel, lanes, facts).InOperations();
  ir::Simplify(kernel);
}

}  // namespace pbricks::codegen

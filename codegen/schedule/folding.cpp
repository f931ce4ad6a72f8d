// Delinearisation of the domain. A kernel over one axis that begins with `y = i / n, x = i % n` works on a
// plane, but tiles, halos and vectors see that only if the domain is one. So it is walked as rows of n, and
// `i` becomes `n * y + x`, which makes the divisions fold away.
//
// The channels of an image are rows too short for a vector. There x becomes `x - 3 * (x / 3)` and y becomes
// `x / 3`, so that the division drops out of an offset such as `3 * y + x`.
#include "codegen/schedule/folding.hpp"

#include "ir/passes/sum_folding.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

/// Shorter rows would idle more lanes at their ends than their divisions cost, unless loops gain tiles.
bool IsWorthAnAxis(std::int64_t length, int axis, bool has_loops) {
  return axis > 0 ? length >= 8 : length >= (has_loops ? 16 : 96) || length % 32 == 0;
}

}  // namespace

bool FoldDomain(ir::Kernel& kernel, ir::Facts& facts) {
  const auto shape = facts.shapes.find(ir::kDomain);
  if (shape == facts.shapes.end() || shape->second.rank == 3 || ir::Uses(kernel.body, Op::kNeighbor))
    return false;
  ir::Extents& domain = shape->second;
  const int axis = domain.rank - 1;
  const auto is_position = [&](Op op, std::int64_t a) {
    return (op == Op::kPosition && a == axis) || (op == Op::kIndex && axis == 0);
  };
  const bool has_loops = ir::Uses(kernel.body, Op::kLoop);
  const ir::Ranges ranges = ir::FindRanges(kernel, facts, ir::DomainBounds(facts));
  ir::AffineForms forms(kernel, &ranges);
  std::int64_t length = domain.lengths[axis];
  ir::Walk(kernel.body, [&](const ir::Instruction& instruction) {
    const std::optional<ir::Division> division = ir::AsDivision(kernel, instruction, forms, ranges);
    if (!division || division->dividend.terms.size() != 1) return;
    const Reg reg = division->dividend.terms[0].reg;
    const ir::Definition source = forms.GetDefinitions()[reg];
    if (division->dividend == ir::Affine{{{reg, 1}}} && is_position(source.op, source.a) &&
        domain.lengths[axis] % division->divisor == 0 && IsWorthAnAxis(division->divisor, axis, has_loops))
      length = std::min(length, division->divisor);
  });
  if (length == domain.lengths[axis]) return false;

  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& instruction, Reg& replacement) {
    if (instruction.op == Op::kPosition && instruction.a > axis) replacement = builder.I64(0);
    if (!is_position(instruction.op, instruction.a)) return replacement != ir::kNoReg;
    const Reg row = builder.With(Op::kMul, builder.Emit(Op::kPosition, Type::kI64, {}, axis + 1), length);
    replacement = builder.Add(row, builder.Emit(Op::kPosition, Type::kI64, {}, axis));
    return true;
  });
  domain.lengths[axis + 1] = domain.lengths[axis] / length;
  ++domain.rank;
  domain.lengths[axis] = length;
  return true;
}

bool MergeShortRows(ir::Kernel& kernel, ir::Facts& facts) {
  if (!facts.shapes.contains(ir::kDomain)) return false;
  ir::Extents& domain = facts.shapes[ir::kDomain];
  const std::int64_t length = domain.lengths[0];
  if (domain.rank == 1) return false;
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& position, Reg& replacement) {
    if (position.op != Op::kPosition) return false;
    const Reg merged = builder.Emit(Op::kPosition, Type::kI64, {}, position.a == 2 ? 1 : 0);
    replacement = position.a == 2 ? merged : builder.With(Op::kUDiv, merged, length);
    if (position.a == 0) replacement = builder.Sub(merged, builder.With(Op::kMul, replacement, length));
    return true;
  });
  domain = {{length * domain.lengths[1], domain.lengths[2], 1}, domain.rank - 1};
  return true;
}

}  // namespace pbricks::codegen

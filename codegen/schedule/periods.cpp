// `planes(x % 3, x / 3)` jumps about from one x to the next, so lanes along x would have to gather it. A lane
// that takes x = 3 * n, 3 * n + 1 and 3 * n + 2 as one tile reads `planes(0, n)`, `planes(1, n)` and
// `planes(2, n)`, which are three plain vectors across the lanes.
#include "codegen/schedule/periods.hpp"

#include <algorithm>
#include <numeric>

#include "ir/passes/range_folding.hpp"
#include "ir/passes/sum_folding.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;

bool IsX(Op op, std::int64_t axis) { return op == Op::kPosition && axis == 0; }

}  // namespace

std::int64_t FindPeriod(const ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& box) {
  if (!ir::Contains(kernel.body, ir::MayDivide)) return 1;
  const ir::Ranges ranges = ir::FindRanges(kernel, facts, box);
  ir::AffineForms forms(kernel, &ranges);
  std::int64_t period = 1;
  ir::Walk(kernel.body, [&](const ir::Instruction& instruction) {
    const std::optional<ir::Division> division = ir::AsDivision(kernel, instruction, forms, ranges);
    if (!division || division->divisor > kLongestPeriod) return;
    const bool divides_x = std::ranges::any_of(division->dividend.terms, [&](const ir::Affine::Term& term) {
      const ir::Definition source = forms.GetDefinitions()[term.reg];
      return IsX(source.op, source.a) && term.factor % division->divisor != 0;
    });
    const std::int64_t common = std::lcm(period, division->divisor);
    if (divides_x && common <= kLongestPeriod) period = common;
  });
  return period;
}

ir::Box TileNumbers(ir::Box starts, std::int64_t length) {
  starts.begin[0] = (starts.begin[0] + length - 1) / length;
  starts.end[0] = std::max((starts.end[0] - 1) / length, starts.begin[0]) + 1;
  return starts;
}

ir::Box NumberTiles(ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& starts, std::int64_t length) {
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& position, Reg& replacement) {
    if (!IsX(position.op, position.a)) return false;
    replacement = builder.With(Op::kMul, builder.Emit(Op::kPosition, ir::Type::kI64, {}, 0), length);
    return true;
  });
  const ir::Box numbers = TileNumbers(starts, length);
  constexpr int kMostRounds = 3;
  for (int round = 0; round < kMostRounds && ir::FoldBySums(kernel, facts, numbers); ++round)
    ir::FoldByRanges(kernel, facts, numbers);
  return numbers;
}

}  // namespace pbricks::codegen

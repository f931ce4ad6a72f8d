#include "codegen/schedule/positions.hpp"

#include <algorithm>

#include "ir/analysis/ranges.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/specialize.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

Reg PositionOn(ir::Builder& builder, std::int64_t axis) {
  return builder.Emit(Op::kPosition, Type::kI64, {}, axis);
}

}  // namespace

Reg DomainLength(ir::Builder& builder, std::int64_t axis) {
  return builder.Extent(ir::kDomain, static_cast<ir::Measure>(axis));
}

Reg Flatten(ir::Builder& builder, const Position& position) {
  const Reg row = builder.Add(builder.Mul(position[2], DomainLength(builder, 1)), position[1]);
  return builder.Add(builder.Mul(row, DomainLength(builder, 0)), position[0]);
}

void UsePositions(ir::Kernel& kernel, bool flat) {
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& instruction, Reg& replacement) {
    if (instruction.op == Op::kIndex) {
      const Reg x = PositionOn(builder, 0);
      replacement = flat ? x : Flatten(builder, {x, PositionOn(builder, 1), PositionOn(builder, 2)});
    } else if (instruction.op == Op::kPosition && flat) {
      replacement = PositionOn(builder, 0);
      for (int axis = 0; axis < instruction.a; ++axis)
        replacement = builder.Binary(Op::kUDiv, replacement, DomainLength(builder, axis));
      replacement = builder.Binary(Op::kURem, replacement, DomainLength(builder, instruction.a));
    }
    return replacement != ir::kNoReg;
  });
}

void ExpandNeighbors(ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& box, const Halo& halo) {
  if (!ir::Uses(kernel.body, Op::kNeighbor)) return;
  const ir::Ranges ranges = ir::FindRanges(kernel, facts, box);
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& neighbor, Reg& replacement) {
    if (neighbor.op != Op::kNeighbor) return false;
    constexpr std::int64_t kFar = (std::int64_t{1} << 62) - 1;
    const ir::Interval reach = ranges.operands[neighbor.Result()][0];
    Reg delta = neighbor.operands[0];
    if (reach.high > kFar) delta = builder.With(Op::kSMin, delta, kFar);
    replacement = builder.Add(PositionOn(builder, neighbor.a), delta);
    if (reach.low < -halo.low[neighbor.a]) replacement = builder.With(Op::kSMax, replacement, 0);
    if (reach.high > halo.high[neighbor.a]) {
      replacement = builder.Binary(Op::kSMin, replacement,
                                   builder.With(Op::kAdd, DomainLength(builder, neighbor.a), -1));
    }
    return true;
  });
  ir::Specialize(kernel, facts);
}

ir::Box TileStarts(ir::Box box, const Halo& halo, const ir::Triple& tile) {
  for (int axis = 0; axis < 3; ++axis) {
    box.begin[axis] += halo.low[axis];
    // With no such tile the version never runs, but the analyses still need a position.
    box.end[axis] = std::max(box.end[axis] - halo.high[axis] - tile[axis] + 1, box.begin[axis] + 1);
  }
  return box;
}

}  // namespace pbricks::codegen

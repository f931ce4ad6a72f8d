// The transposes of the linear collectives. A sum is its own, and a scan's is the scan from the other end.
// An item that others may copy from asks each in turn whether it did, which keeps the order of addition.
#include "ir/derivatives/collectives.hpp"

#include "ir/derivatives/linear_reductions.hpp"

namespace pbricks::ir::derivatives {
namespace {

Reg Sum(Builder& builder, Op op, Reg value) {
  return builder.Emit(op, builder.TypeOf(value), {value}, 0, static_cast<std::int64_t>(Combiner::kAdd));
}

Reg Mirror(Builder& builder, Reg value) {
  const Reg last = builder.With(Op::kAdd, GroupSize(builder), -1);
  return builder.Emit(Op::kBroadcast, builder.TypeOf(value), {value, builder.Sub(last, LocalIndex(builder))});
}

Reg CollectFromCopiers(Builder& builder, Op op, Reg change, Reg source, Reg own, Reg count) {
  const Type type = builder.TypeOf(change);
  const Reg zero = builder.Const(type, 0);
  return builder.Loop({builder.I32(0), zero}, {type}, [&](Label loop, const Regs& state) {
    const Reg other = state[0];
    builder.When(builder.Binary(Op::kSLe, count, other), [&] { builder.Break(loop, {state[1]}); });
    const Reg is_mine = builder.Binary(Op::kEq, builder.Emit(op, Type::kI32, {source, other}), own);
    const Reg term = builder.Select(is_mine, builder.Emit(op, type, {change, other}), zero);
    const Reg sum = builder.Binary(Op::kFAdd, state[1], term);
    builder.Continue(loop, {builder.With(Op::kAdd, other, 1), sum});
  })[0];
}

}  // namespace

Reg ReverseCollective(Builder& builder, Op op, Reg change, Reg source, bool is_shared) {
  if (op == Op::kGroupReduce) return Sum(builder, op, change);
  if (op == Op::kInclusiveScan || op == Op::kExclusiveScan)
    return Mirror(builder, Sum(builder, op, Mirror(builder, change)));
  const Reg own = LocalIndex(builder);
  if (op == Op::kShuffle) {
    const Reg lane = builder.Emit(Op::kLane, Type::kI32);
    const Reg size = GroupSize(builder);
    // The last sub-group may be short.
    const Reg left = builder.Sub(size, builder.Sub(own, lane));
    const Reg count = builder.Binary(Op::kSMin, builder.Emit(Op::kSubGroupSize, Type::kI32), left);
    return CollectFromCopiers(builder, op, change, source, lane, count);
  }
  if (!is_shared) return CollectFromCopiers(builder, op, change, source, own, GroupSize(builder));
  const Reg sum = Sum(builder, Op::kGroupReduce, change);
  const Reg is_source = builder.Binary(Op::kEq, own, source);
  return builder.Select(is_source, sum, builder.Const(builder.TypeOf(change), 0));
}

}  // namespace pbricks::ir::derivatives

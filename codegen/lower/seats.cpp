#include "codegen/lower/seats.hpp"

#include "codegen/lower/interface.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

std::int64_t LengthOn(const ir::Triple& team, Axes axes, int axis) {
  return (axes >> axis & 1) != 0 ? team[axis] : 1;
}

}  // namespace

std::int64_t Seats::Count(Axes axes) const {
  return LengthOn(team_, axes, 0) * LengthOn(team_, axes, 1) * LengthOn(team_, axes, 2);
}

Position Seats::Decode(ir::Builder& builder, Reg number, Axes axes) const {
  Position seat{};
  for (int axis = 0; axis < 3; ++axis) {
    seat[axis] = builder.With(Op::kAnd, number, LengthOn(team_, axes, axis) - 1);
    number = builder.With(Op::kUDiv, number, LengthOn(team_, axes, axis));
  }
  return seat;
}

Reg Seats::Encode(ir::Builder& builder, const Position& seat, Axes axes) const {
  Reg number = builder.I32(0);
  for (int axis = 2; axis >= 0; --axis) {
    if (LengthOn(team_, axes, axis) > 1)
      number = builder.Add(builder.With(Op::kMul, number, team_[axis]), seat[axis]);
  }
  return number;
}

Position Seats::Own(ir::Builder& builder) const {
  const Reg worker = builder.Emit(Op::kWorker, Type::kI32);
  if (Volume(program_.schedule.tile) == 1 || team_[1] == 1) return Decode(builder, worker);
  // NVIDIA's group memory serves a 16-byte load in half the time if pairs of nearby lanes ask for the same
  // bytes. With two rows interleaved, that holds for the operands of a row and for those of a column.
  const Reg pair = builder.With(Op::kLShr, worker, 1);
  const Reg x = builder.With(Op::kAnd, pair, team_[0] - 1);
  const Reg row = builder.Add(builder.With(Op::kMul, builder.With(Op::kUDiv, pair, team_[0]), 2),
                              builder.With(Op::kAnd, worker, 1));
  return Decode(builder, builder.Add(builder.With(Op::kMul, row, team_[0]), x));
}

Reg Seats::IsOwner(ir::Builder& builder) const {
  if (Count() == program_.workers) return builder.Bool(true);
  return builder.With(Op::kULt, builder.Emit(Op::kWorker, Type::kI32), Count());
}

Reg Seats::Start(ir::Builder& builder, const Position& seat, int axis) const {
  const Reg offset = builder.With(Op::kMul, builder.ToWord(seat[axis]), program_.schedule.tile[axis]);
  return builder.Add(builder.Emit(Op::kGroupPosition, Type::kI64, {}, axis), offset);
}

Reg Seats::IsInTask(ir::Builder& builder, const Position& seat) const {
  Reg inside = builder.Bool(true);
  for (int axis = 0; axis < 3; ++axis) {
    if (team_[axis] == 1) continue;
    const Reg start = Start(builder, seat, axis);
    inside = builder.And(
        inside, builder.Binary(Op::kSLt, start, DispatchWord(program_, builder, Dispatch::kEnd, axis)));
  }
  return inside;
}

Reg Seats::PositionOf(ir::Builder& builder, const Position& seat, int axis) const {
  const std::int64_t tile = program_.schedule.tile[axis];
  const std::int64_t granule = program_.workload.granule[axis];
  const Reg start = Start(builder, seat, axis);
  if (tile == 1) return start;
  const Reg last = builder.With(Op::kSub, DispatchWord(program_, builder, Dispatch::kEnd, axis), tile);
  // The product shows the alignment of what follows from the position.
  return builder.With(Op::kMul, builder.With(Op::kUDiv, builder.Binary(Op::kSMin, start, last), granule),
                      granule);
}

}  // namespace pbricks::codegen

#pragma once

#include "codegen/program.hpp"
#include "codegen/schedule/positions.hpp"
#include "codegen/schedule/sharing.hpp"

namespace pbricks::codegen {

/// Where the tiles of a GPU team lie when its workers cooperate. Schedule::team counts the tiles, or seats,
/// on each axis. The first workers own one each, and any others only help. A seat is an i32 for each axis.
class Seats {
 public:
  static constexpr Axes kAll = 7;

  explicit Seats(Program& program) : program_(program), team_(program.schedule.team) {}

  /// The axes that have several seats.
  Axes Spanned() const { return AxesOf(team_); }
  /// These three number the seats that lie at 0 on the other axes, x fastest.
  std::int64_t Count(Axes axes = kAll) const;
  Position Decode(ir::Builder& builder, ir::Reg number, Axes axes = kAll) const;
  ir::Reg Encode(ir::Builder& builder, const Position& seat, Axes axes = kAll) const;

  /// The worker's own seat. A helper gets some seat.
  Position Own(ir::Builder& builder) const;
  ir::Reg IsOwner(ir::Builder& builder) const;

  /// These two take the team's first position from `groupposition`.
  ir::Reg IsInTask(ir::Builder& builder, const Position& seat) const;
  /// The `position` of the seat's tile, shifted inward if it would cross the end of the task.
  ir::Reg PositionOf(ir::Builder& builder, const Position& seat, int axis) const;

 private:
  ir::Reg Start(ir::Builder& builder, const Position& seat, int axis) const;

  Program& program_;
  ir::Triple team_;
};

}  // namespace pbricks::codegen

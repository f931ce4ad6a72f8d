#include "codegen/lower/interface.hpp"
#include "codegen/lower/seats.hpp"
#include "codegen/lower/walk.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

class GpuWalk {
 public:
  GpuWalk(Program& program, Elements& elements, ir::Builder& builder, const Versions& versions,
          const ir::Facts& facts)
      : program_(program),
        elements_(elements),
        b_(builder),
        versions_(versions),
        halo_(program.schedule.halo),
        tile_(program.schedule.tile),
        type_(facts.size_bits <= 31 ? Type::kI32 : Type::kI64) {
    const auto domain = facts.shapes.find(ir::kDomain);
    if (domain != facts.shapes.end()) domain_ = &domain->second;
    axes_ = program.workload.flat ? 1 : domain_ != nullptr ? domain_->rank : 3;
  }

  void Emit() {
    // The workers of a team that cooperates all start from its first position.
    Reg worker = program_.schedule.Cooperates() ? b_.Const(type_, 0)
                                                : b_.Resize(b_.Emit(Op::kWorker, Type::kI32), type_, false);
    for (int axis = 0; axis < axes_; ++axis) {
      const Reg shift = TeamShift(axis);
      const Reg mask = b_.With(Op::kSub, b_.Binary(Op::kShl, b_.Const(type_, 1), shift), 1);
      const Reg local = axis == axes_ - 1 ? worker : b_.And(worker, mask);
      worker = b_.Binary(Op::kLShr, worker, shift);
      const Reg team = b_.Resize(b_.Emit(Op::kTeam, Type::kI32, {}, axis), type_, false);
      begin_[axis] = Word(Dispatch::kBegin, axis);
      end_[axis] = Word(Dispatch::kEnd, axis);
      const Reg first_tile = b_.With(Op::kUDiv, begin_[axis], tile_[axis]);
      start_[axis] =
          b_.With(Op::kMul, b_.Add(first_tile, b_.Add(b_.Binary(Op::kShl, team, shift), local)), tile_[axis]);
      if (program_.workload.striding)
        step_[axis] =
            b_.With(Op::kMul, b_.Binary(Op::kShl, Word(Dispatch::kTeams, axis), shift), tile_[axis]);
    }
    Descend(axes_ - 1);
  }

 private:
  Reg Word(Dispatch::Word word, int axis) {
    return b_.Resize(DispatchWord(program_, b_, word, axis), type_, false);
  }

  Reg TeamShift(int axis) {
    if (domain_ == nullptr && !program_.workload.flat && !program_.schedule.Cooperates())
      return Word(Dispatch::kStep, axis);
    return b_.Const(type_, TeamShifts(program_, domain_ != nullptr ? *domain_ : ir::Extents{})[axis]);
  }

  /// Positions are compared unsigned: one past a small domain may not fit an int.
  void Descend(int axis) {
    if (axis < 0) {
      program_.schedule.Cooperates() ? EmitTeam() : EmitTile();
    } else if (!program_.workload.striding) {
      at_[axis] = start_[axis];
      b_.When(b_.Binary(Op::kULt, at_[axis], end_[axis]), [&] { Descend(axis - 1); });
    } else {
      b_.Loop({start_[axis]}, {}, [&](ir::Label loop, const ir::Regs& at) {
        at_[axis] = at[0];
        b_.When(b_.Binary(Op::kULe, end_[axis], at[0]), [&] { b_.Break(loop); });
        Descend(axis - 1);
        b_.Continue(loop, {b_.Add(at[0], step_[axis])});
      });
    }
  }

  Position Widen(const Position& at) {
    Position wide{};
    for (int axis = 0; axis < 3; ++axis) wide[axis] = axis < axes_ ? b_.ToWord(at[axis]) : b_.I64(0);
    return wide;
  }

  void EmitTile() {
    if (tile_ == ir::Triple{1, 1, 1}) {
      elements_.Place(b_, versions_.general, Widen(at_));
      return;
    }
    Position first = at_;
    Reg whole = b_.Bool(true);
    for (int axis = 0; axis < axes_; ++axis) {
      if (tile_[axis] > 1) whole = b_.And(whole, IsCovered(axis, tile_[axis]));
      if (tile_[axis] > 1 && program_.schedule.shifted)
        first[axis] = b_.Binary(Op::kUMin, at_[axis], b_.With(Op::kSub, end_[axis], tile_[axis]));
      if (halo_.low[axis] == 0 && halo_.high[axis] == 0) continue;
      const Reg length = b_.Resize(elements_.Length(b_, axis), type_, false);
      whole = b_.And(whole, b_.Not(b_.With(Op::kULt, first[axis], halo_.low[axis])));
      whole = b_.And(
          whole, b_.Binary(Op::kULe, b_.With(Op::kAdd, first[axis], tile_[axis] + halo_.high[axis]), length));
    }
    TryInterior(b_.And(whole, PassesGuard({1, 1, 1})), Widen(first), [&] { EmitOneByOne(); });
  }

  void EmitTeam() {
    Reg whole = b_.Bool(true);
    for (int axis = 0; axis < axes_; ++axis) {
      if (tile_[axis] > 1) whole = b_.And(whole, IsCovered(axis, tile_[axis] * program_.schedule.team[axis]));
    }
    TryInterior(b_.And(whole, PassesGuard(program_.schedule.team)), Widen(at_), [&] {
      const Seats seats(program_);
      const Position seat = seats.Own(b_);
      for (int axis = 0; axis < axes_; ++axis)
        at_[axis] = b_.Add(at_[axis], b_.With(Op::kMul, b_.Resize(seat[axis], type_, false), tile_[axis]));
      b_.When(seats.IsOwner(b_), [&] { EmitOneByOne(); });
    });
    // The team's next tiles reuse its memory.
    if (program_.workload.striding) b_.Do(Op::kBarrier);
  }

  /// Whether the tiles in the next `length` positions lie within the task, or can be shifted into it.
  Reg IsCovered(int axis, std::int64_t length) {
    Reg fits = b_.Binary(Op::kULe, b_.With(Op::kAdd, at_[axis], length), end_[axis]);
    if (program_.schedule.shifted || length > tile_[axis]) {
      const Reg has_room = b_.Binary(Op::kULe, b_.With(Op::kAdd, begin_[axis], tile_[axis]), end_[axis]);
      const Reg stays_aligned =
          b_.With(Op::kEq, b_.With(Op::kURem, end_[axis], program_.workload.granule[axis]), 0);
      fits = b_.Binary(Op::kOr, fits, b_.And(has_room, stays_aligned));
    }
    return b_.And(b_.Binary(Op::kULe, begin_[axis], at_[axis]), fits);
  }

  /// For so many tiles on each axis, as far as they lie in the task once they are shifted.
  Reg PassesGuard(const ir::Triple& tiles) {
    if (versions_.guard.dropped == 0) return b_.Bool(true);
    Position first{}, last{};
    for (int axis = 0; axis < axes_; ++axis) {
      first[axis] = b_.Binary(Op::kUMin, at_[axis], b_.With(Op::kSub, end_[axis], tile_[axis]));
      const Reg past =
          b_.Binary(Op::kUMin, b_.With(Op::kAdd, at_[axis], tiles[axis] * tile_[axis]), end_[axis]);
      last[axis] = b_.With(Op::kSub, past, 1);
    }
    return versions_.guard.Emit(b_, Widen(first), Widen(last));
  }

  /// Runs the interior version if `whole`. Only the elements one by one can tell which of them faults first,
  /// so a fault leads to `otherwise` too.
  void TryInterior(Reg whole, const Position& first, const std::function<void()>& otherwise) {
    b_.Block({}, [&](ir::Label done) {
      b_.When(b_.And(whole, elements_.SuitsInterior(b_)), [&] {
        b_.Block({}, [&](ir::Label retry) {
          ir::Region version = versions_.interior;
          program_.hints.rare.push_back(retry);
          ReplaceFaults(program_.kernel, version, [&](ir::Builder& builder) { builder.Break(retry); });
          elements_.Place(b_, version, first);
          b_.Break(done);
        });
      });
      otherwise();
      b_.Break(done);
    });
  }

  void EmitOneByOne() {
    b_.For(b_.Const(type_, 0), b_.Const(type_, tile_[0] * tile_[1] * tile_[2]), b_.Const(type_, 1),
           [&](Reg number) {
             Position at{};
             Reg inside = b_.Bool(true);
             for (int axis = 0; axis < axes_; ++axis) {
               at[axis] = b_.Add(at_[axis], b_.With(Op::kURem, number, tile_[axis]));
               number = b_.With(Op::kUDiv, number, tile_[axis]);
               inside = b_.And(inside, b_.And(b_.Binary(Op::kULe, begin_[axis], at[axis]),
                                              b_.Binary(Op::kULt, at[axis], end_[axis])));
             }
             b_.When(inside, [&] { elements_.Place(b_, versions_.general, Widen(at)); });
           });
  }

  Program& program_;
  Elements& elements_;
  ir::Builder& b_;
  const Versions& versions_;
  Halo halo_;
  ir::Triple tile_;
  Type type_;
  const ir::Extents* domain_ = nullptr;
  int axes_ = 3;
  Position begin_{};
  Position end_{};
  Position start_{};
  Position step_{};
  Position at_{};
};

}  // namespace

void EmitGpuWalk(Program& program, Elements& elements, ir::Builder& builder, const Versions& versions,
                 const ir::Facts& facts) {
  GpuWalk(program, elements, builder, versions, facts).Emit();
}

}  // namespace pbricks::codegen

#include "codegen/lower/interface.hpp"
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
    Reg worker = b_.Resize(b_.Emit(Op::kWorker, Type::kI32), type_, false);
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
    if (domain_ == nullptr && !program_.workload.flat) return Word(Dispatch::kStep, axis);
    return b_.Const(type_, TeamShifts(program_, domain_ != nullptr ? *domain_ : ir::Extents{})[axis]);
  }

  /// Positions are compared unsigned: one past a small domain may not fit an int.
  void Descend(int axis) {
    if (axis < 0) {
      EmitTile();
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
    Reg whole = b_.Bool(true);
    for (int axis = 0; axis < axes_; ++axis) {
      const Reg past = b_.With(Op::kAdd, at_[axis], tile_[axis]);
      if (tile_[axis] > 1)
        whole = b_.And(whole, b_.And(b_.Binary(Op::kULe, begin_[axis], at_[axis]),
                                     b_.Binary(Op::kULe, past, end_[axis])));
      if (halo_.low[axis] == 0 && halo_.high[axis] == 0) continue;
      const Reg length = b_.Resize(elements_.Length(b_, axis), type_, false);
      whole = b_.And(whole, b_.Not(b_.With(Op::kULt, at_[axis], halo_.low[axis])));
      whole = b_.And(whole, b_.Binary(Op::kULe, b_.With(Op::kAdd, past, halo_.high[axis]), length));
    }
    ir::Region version = versions_.interior;
    b_.Block({}, [&](ir::Label done) {
      b_.When(whole, [&] {
        b_.Block({}, [&](ir::Label retry) {
          BreakInPlaceOfFaults(version, retry);
          elements_.Place(b_, version, Widen(at_));
          b_.Break(done);
        });
      });
      EmitOneByOne();
      b_.Break(done);
    });
  }

  /// Only the elements one by one can tell which of them faults first.
  void BreakInPlaceOfFaults(ir::Region& version, ir::Label retry) {
    program_.hints.rare.push_back(retry);
    OnRegion(program_.kernel, version, [&] {
      ir::Expand(program_.kernel, [&](ir::Builder& builder, const ir::Instruction& check, Reg&) {
        if (!ir::CanFault(check)) return false;
        if (check.op == Op::kFault) builder.Break(retry);
        if (check.op == Op::kCheck)
          builder.When(builder.Not(check.operands[0]), [&] { builder.Break(retry); });
        return true;
      });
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

#include <algorithm>

#include "codegen/lower/interface.hpp"
#include "codegen/lower/walk.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

constexpr std::int64_t kCacheLine = 64;

class CpuWalk {
 public:
  CpuWalk(Program& program, Elements& elements, ir::Builder& builder, const Versions& versions)
      : program_(program),
        elements_(elements),
        b_(builder),
        halo_(program.schedule.halo),
        versions_(versions) {}

  void Emit() {
    const int anchor = program_.schedule.anchor;
    FindBlock();
    b_.For(begin_[2], end_[2], b_.I64(1), [&](Reg z) {
      if (program_.schedule.tile[1] > 1) {
        ForEachVector(begin_[0], [&](Reg x) { EmitColumn(x, z); });
        return;
      }
      b_.For(begin_[1], end_[1], b_.I64(1), [&](Reg y) {
        ForEachVector(anchor >= 0 ? AlignedStart(anchor, y, z) : begin_[0],
                      [&](Reg x) { EmitVector(x, y, z); });
      });
    });
  }

 private:
  void FindBlock() {
    for (int axis = 0; axis < 3; ++axis) {
      if (axis > 0 && program_.workload.flat) {
        begin_[axis] = b_.I64(0);
        end_[axis] = b_.I64(1);
        continue;
      }
      const Reg step = DispatchWord(program_, b_, Dispatch::kStep, axis);
      const Reg team = b_.ToWord(b_.Emit(Op::kTeam, Type::kI32, {}, axis));
      begin_[axis] = b_.Add(DispatchWord(program_, b_, Dispatch::kBegin, axis), b_.Mul(team, step));
      end_[axis] =
          b_.Binary(Op::kSMin, b_.Add(begin_[axis], step), DispatchWord(program_, b_, Dispatch::kEnd, axis));
    }
    low_ = begin_[0];
    high_ = end_[0];
    if (halo_ != Halo{}) {
      low_ = b_.With(Op::kSMax, low_, halo_.low[0]);
      high_ = b_.Binary(Op::kSMin, high_, b_.With(Op::kSub, elements_.Length(b_, 0), halo_.high[0]));
    }
    worker_ = b_.Emit(Op::kWorker, Type::kI32);
    lane_ = b_.ToWord(worker_);
  }

  /// The last x at or before the block's start whose slot begins a cache line.
  Reg AlignedStart(int parameter, Reg y, Reg z) {
    const std::int64_t size = program_.kernel.parameters[parameter].element_size;
    const int buffer = BufferObject(program_, Argument::Kind::kStream, parameter);
    const Reg address = b_.Emit(Op::kArgument, Type::kI64, {}, program_.kernel.objects[buffer].parameter);
    const Reg slot = b_.Add(b_.With(Op::kUDiv, address, size), elements_.FlatIndex(b_, {begin_[0], y, z}));
    return b_.Sub(begin_[0],
                  b_.With(Op::kAnd, slot, std::min<std::int64_t>(kCacheLine / size, program_.workers) - 1));
  }

  void ForEachVector(Reg first, const std::function<void(Reg)>& body) {
    b_.For(first, end_[0], b_.I64(program_.workers), body);
  }

  Reg IsWhole(Reg x) {
    return b_.And(b_.Binary(Op::kSLe, low_, x),
                  b_.Binary(Op::kSLe, b_.With(Op::kAdd, x, program_.workers), high_));
  }

  /// True in the lanes whose x is below `limit`. It compares 32 bits, as there are twice as many.
  Reg Below(Reg x, Reg limit) {
    const Reg count = b_.With(Op::kSMax, b_.With(Op::kSMin, b_.Sub(limit, x), program_.workers), 0);
    return b_.Binary(Op::kSLt, worker_, b_.Resize(count, Type::kI32, true));
  }

  void EmitMasked(Reg x, Reg y, Reg z) {
    b_.When(b_.And(b_.Not(Below(x, begin_[0])), Below(x, end_[0])),
            [&] { elements_.Place(b_, versions_.general, {b_.Add(x, lane_), y, z}); });
  }

  void EmitVector(Reg x, Reg y, Reg z) {
    if (program_.workers == 1 && halo_ == Halo{}) {
      elements_.Place(b_, versions_.general, {x, y, z});
    } else if (program_.schedule.masked) {
      EmitMasked(x, y, z);
    } else {
      const ir::Region& interior = halo_ == Halo{} ? versions_.general : versions_.interior;
      b_.Either(
          IsWhole(x), [&] { elements_.Place(b_, interior, {b_.Add(x, lane_), y, z}); },
          [&] { EmitMasked(x, y, z); });
    }
  }

  /// Goes down the block one vector wide, so that what the rows share stays in the cache.
  void EmitColumn(Reg x, Reg z) {
    const ir::Triple& tile = program_.schedule.tile;
    const Reg tiles =
        b_.Select(IsWhole(x), b_.With(Op::kSDiv, b_.Sub(end_[1], begin_[1]), tile[1]), b_.I64(0));
    const Reg rest = b_.Add(begin_[1], b_.With(Op::kMul, tiles, tile[1]));
    b_.When(b_.With(Op::kNe, tiles, 0),
            [&] { elements_.Place(b_, versions_.filling, {b_.Add(x, lane_), begin_[1], z}); });
    b_.For(begin_[1], rest, b_.I64(tile[1]),
           [&](Reg y) { elements_.Place(b_, versions_.interior, {b_.Add(x, lane_), y, z}); });
    b_.For(rest, end_[1], b_.I64(1), [&](Reg y) { EmitMasked(x, y, z); });
  }

  Program& program_;
  Elements& elements_;
  ir::Builder& b_;
  Halo halo_;
  const Versions& versions_;
  Position begin_{};
  Position end_{};
  Reg low_ = ir::kNoReg;  ///< The block's part of the interior, on x.
  Reg high_ = ir::kNoReg;
  Reg worker_ = ir::kNoReg;
  Reg lane_ = ir::kNoReg;
};

}  // namespace

void EmitCpuWalk(Program& program, Elements& elements, ir::Builder& builder, const Versions& versions) {
  CpuWalk(program, elements, builder, versions).Emit();
}

}  // namespace pbricks::codegen

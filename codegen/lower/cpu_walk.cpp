// A team's block is walked in vectors along x. Most run the interior version, which has no masks, no clamps
// at the edge and none of the checks that the team's guard has answered. The others run the general version
// under a mask: those at the edges, the rows that fill no tile, all of a block whose guard has failed, and a
// vector that has retreated from a check. With a tile along x, each lane takes the next tile.
#include <algorithm>

#include "codegen/lower/interface.hpp"
#include "codegen/lower/walk.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/early_checks.hpp"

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
    FindBlock();
    const int other = 3 - along_;
    b_.For(begin_[other], end_[other], b_.I64(1), [&](Reg level) {
      Position start = begin_;
      start[other] = level;
      if (tile_ > 1) {
        ForEachVector(start, [&](const Position& top) { EmitColumn(top); });
        return;
      }
      ForEachOn(along_, start, end_[along_], 1, [&](Position row) {
        if (program_.schedule.tile[0] > 1) return EmitRowOfTiles(row);
        if (program_.schedule.anchor >= 0) row[0] = AlignedStart(row);
        ForEachVector(row, [&](const Position& at) { EmitVector(at); });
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
    const auto last = [&](Reg end) { return b_.With(Op::kAdd, end, -1); };
    guard_passes_ =
        versions_.guard.Emit(b_, {low_, begin_[1], begin_[2]}, {last(high_), last(end_[1]), last(end_[2])});
    guard_passes_ = b_.And(guard_passes_, elements_.SuitsInterior(b_));
    high_ = b_.Select(guard_passes_, high_, low_);
    worker_ = b_.Emit(Op::kWorker, Type::kI32);
    lane_ = b_.ToWord(worker_);
  }

  /// The last x at or before `start` whose slot in the anchor begins a cache line.
  Reg AlignedStart(const Position& start) {
    const int parameter = program_.schedule.anchor;
    const std::int64_t size = program_.kernel.parameters[parameter].element_size;
    const int buffer = BufferObject(program_, Argument::Kind::kStream, parameter);
    const Reg address = b_.Emit(Op::kArgument, Type::kI64, {}, program_.kernel.objects[buffer].parameter);
    const Reg slot = b_.Add(b_.With(Op::kUDiv, address, size), elements_.FlatIndex(b_, start));
    return b_.Sub(start[0],
                  b_.With(Op::kAnd, slot, std::min<std::int64_t>(kCacheLine / size, program_.workers) - 1));
  }

  using Body = std::function<void(const Position&)>;

  void ForEachOn(int axis, Position at, Reg end, std::int64_t step, const Body& body) {
    b_.For(at[axis], end, b_.I64(step), [&](Reg coordinate) {
      at[axis] = coordinate;
      body(at);
    });
  }

  void ForEachVector(const Position& start, const Body& body) {
    ForEachOn(0, start, end_[0], program_.workers, body);
  }

  /// True if the interior version may run on the vector that starts at x.
  Reg IsWhole(Reg x) {
    return b_.And(b_.Binary(Op::kSLe, low_, x),
                  b_.Binary(Op::kSLe, b_.With(Op::kAdd, x, program_.workers), high_));
  }

  /// True in the lanes whose x is below `limit`. It compares 32 bits, as there are twice as many.
  Reg Below(Reg x, Reg limit) {
    const Reg count = b_.With(Op::kSMax, b_.With(Op::kSMin, b_.Sub(limit, x), program_.workers), 0);
    return b_.Binary(Op::kSLt, worker_, b_.Resize(count, Type::kI32, true));
  }

  void Place(const ir::Region& version, const Position& at) {
    elements_.Place(b_, version, {b_.Add(at[0], lane_), at[1], at[2]});
  }

  void InBlockOnly(Reg x, const std::function<void()>& body) {
    if (program_.workers == 1) return body();
    b_.When(b_.And(b_.Not(Below(x, begin_[0])), Below(x, end_[0])), body);
  }

  void EmitMasked(const Position& at) {
    InBlockOnly(at[0], [&] { Place(versions_.general, at); });
  }

  void EmitVector(const Position& at) {
    const bool has_interior = HasOwnInterior(program_.schedule);
    if (!has_interior && (program_.schedule.masked || program_.workers == 1)) return EmitMasked(at);
    if (program_.schedule.retreating) return EmitRetreating(at);
    b_.Either(
        IsWhole(at[0]), [&] { Place(has_interior ? versions_.interior : versions_.general, at); },
        [&] { EmitMasked(at); });
  }

  void EmitRetreating(const Position& at) {
    b_.Block({}, [&](ir::Label done) {
      b_.Block({}, [&](ir::Label retreat) {
        b_.When(IsWhole(at[0]), [&] {
          Place(Retreating(versions_.interior, retreat), at);
          b_.Break(done);
        });
        b_.Break(retreat);
      });
      EmitMasked(at);
      b_.Break(done);
    });
  }

  /// The version, where all lanes break to `retreat` if one of them would fault before any effect.
  ir::Region Retreating(ir::Region version, ir::Label retreat) {
    const auto first_effect = version.begin() + static_cast<std::ptrdiff_t>(ir::CountHarmless(version));
    ir::Region code(version.begin(), first_effect);
    OnRegion(program_.kernel, code, [&] {
      ir::Expand(program_.kernel, [&](ir::Builder& builder, const ir::Instruction& check, Reg&) {
        if (check.op == Op::kFault) builder.Break(retreat);
        if (check.op != Op::kCheck) return check.op == Op::kFault;
        const Reg failing = builder.Emit(Op::kBallot, Type::kI64, {builder.Not(check.operands[0])});
        builder.When(builder.With(Op::kNe, failing, 0), [&] { builder.Break(retreat); });
        return true;
      });
    });
    code.insert(code.end(), first_effect, version.end());
    return code;
  }

  void EmitRowOfTiles(Position at) {
    const std::int64_t tile = program_.schedule.tile[0];
    const Reg first = b_.With(Op::kSDiv, b_.With(Op::kAdd, low_, tile - 1), tile);
    const Reg count = b_.With(Op::kSMax, b_.Sub(b_.With(Op::kSDiv, high_, tile), first), 0);
    const Reg end = b_.Add(first, b_.With(Op::kAnd, count, -program_.workers));
    at[0] = first;
    ForEachOn(0, at, end, program_.workers, [&](const Position& tiles) { Place(versions_.interior, tiles); });

    // One loop takes what lies before the tiles and what lies after them, so that its code is there once.
    const auto start_of = [&](Reg number) {
      return b_.Binary(Op::kSMin, b_.With(Op::kMul, number, tile), end_[0]);
    };
    const Reg before = start_of(first), after = start_of(end);
    b_.For(b_.I64(0), b_.I64(2), b_.I64(1), [&](Reg side) {
      const Reg is_before = b_.With(Op::kEq, side, 0), limit = b_.Select(is_before, before, end_[0]);
      at[0] = b_.Select(is_before, begin_[0], after);
      ForEachOn(0, at, limit, program_.workers, [&](const Position& rest) {
        b_.When(Below(rest[0], limit), [&] { Place(versions_.general, rest); });
      });
    });
  }

  /// Goes down the block one vector wide, so that what the tiles share stays in the cache.
  void EmitColumn(Position at) {
    const bool is_masked = program_.schedule.masked && halo_ == Halo{};
    const Reg length =
        b_.Select(is_masked ? guard_passes_ : IsWhole(at[0]), b_.Sub(end_[along_], at[along_]), b_.I64(0));
    const Reg tiled = b_.With(Op::kMul, b_.With(Op::kSDiv, length, tile_), tile_);
    const Reg rest = b_.Add(at[along_], tiled);
    const auto tiles = [&] {
      Place(versions_.filling, at);
      ForEachOn(along_, at, rest, tile_, [&](const Position& first) { Place(versions_.interior, first); });
    };
    b_.When(b_.With(Op::kNe, tiled, 0), [&] { is_masked ? InBlockOnly(at[0], tiles) : tiles(); });
    at[along_] = rest;
    ForEachOn(along_, at, end_[along_], 1, [&](const Position& one) { EmitMasked(one); });
  }

  Program& program_;
  Elements& elements_;
  ir::Builder& b_;
  Halo halo_;
  const Versions& versions_;
  const int along_ = program_.schedule.tile[2] > 1 ? 2 : 1;  ///< The axis of a column of tiles.
  const std::int64_t tile_ = program_.schedule.tile[along_];
  Reg guard_passes_ = ir::kNoReg;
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

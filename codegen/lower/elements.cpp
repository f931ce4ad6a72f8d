#include "codegen/lower/elements.hpp"

#include <utility>

#include "codegen/lower/reports.hpp"
#include "ir/analysis/loops.hpp"
#include "ir/analysis/ranges.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/clamped_loads.hpp"
#include "ir/passes/hoisting.hpp"
#include "ir/passes/lookahead.hpp"
#include "ir/passes/narrowing.hpp"
#include "ir/passes/offsets.hpp"
#include "ir/passes/range_folding.hpp"
#include "ir/passes/simplify.hpp"
#include "ir/passes/specialize.hpp"
#include "ir/passes/staging.hpp"
#include "ir/passes/tile.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

constexpr std::int64_t kLargestUnrolled = 500;

Reg DomainLength(ir::Builder& builder, std::int64_t axis) {
  return builder.Extent(ir::kDomain, static_cast<ir::Measure>(axis));
}

Reg Flatten(ir::Builder& builder, const Position& position) {
  const Reg row = builder.Add(builder.Mul(position[2], DomainLength(builder, 1)), position[1]);
  return builder.Add(builder.Mul(row, DomainLength(builder, 0)), position[0]);
}

Reg PositionOn(ir::Builder& builder, std::int64_t axis) {
  return builder.Emit(Op::kPosition, Type::kI64, {}, axis);
}

}  // namespace

void OnRegion(ir::Kernel& kernel, ir::Region& region, const std::function<void()>& passes) {
  std::swap(kernel.body, region);
  passes();
  std::swap(kernel.body, region);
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

Elements::Elements(Program& program, const Request& request, const ir::Box& box)
    : program_(program),
      request_(request),
      box_(box),
      reductions_(program),
      body_(std::exchange(program.kernel.body, {})) {}

ir::Region Elements::Version(const Halo& halo, const ir::Triple& tile) {
  ir::Kernel& kernel = program_.kernel;
  const ir::Facts& facts = request_.facts;
  const ir::Box starts = TileStarts(box_, halo, tile);
  // A GPU's tiles start at multiples of their size, so that their accesses can be wide.
  const bool aligned = program_.target.isa != Isa::kCpu && request_.aligned;
  ir::Regs renamed;
  ir::Region version = ir::Clone(kernel, body_, renamed);
  OnRegion(kernel, version, [&] {
    ExpandNeighbors(kernel, facts, box_, halo);
    ir::FoldByRanges(kernel, facts, TileStarts(box_, halo));
    if (tile != ir::Triple{1, 1, 1}) {
      ir::Tile(kernel, tile);
      ir::Simplify(kernel);
      ir::FoldByRanges(kernel, facts, starts);
    }
    if (aligned && ir::Uses(kernel.body, Op::kLoop) && (tile == program_.schedule.tile)) {
      // Four trips' loads from one row make one wide load.
      ir::UnrollLoops(kernel, 4, kLargestUnrolled);
      ir::Simplify(kernel);
      ir::FoldByRanges(kernel, facts, starts);
    }
    if (ir::Uses(kernel.body, Op::kLoop) && ir::Contains(kernel.body, ir::CanFault)) {
      ir::HoistInvariants(kernel);
      // A CPU runs ahead by itself, and would mispredict the end of one more loop.
      if (program_.target.isa != Isa::kCpu) ir::AddLookahead(kernel, 4);
    }
    if (program_.target.isa == Isa::kCpu && program_.workers > 1)
      ir::SplitClampedLoads(kernel, facts, starts);
    ir::NormalizeOffsets(kernel, facts, starts, aligned ? tile : ir::Triple{1, 1, 1}, aligned ? 16 : 1);
    ir::NarrowByRanges(kernel, facts, starts);
    if (program_.target.isa == Isa::kCpu && program_.workers > 1) ir::NarrowToHalves(kernel, facts, starts);
  });
  return version;
}

ir::Region Elements::StageColumns(ir::Region& version, const Halo& halo, const ir::Triple& tile) {
  constexpr std::int64_t kSecondLevelCache = 1 << 20;
  ir::Region filling;
  OnRegion(program_.kernel, version, [&] {
    filling = ir::StageColumns(program_.kernel, request_.facts, TileStarts(box_, halo, tile),
                               kSecondLevelCache / program_.workers);
  });
  return filling;
}

Reg Elements::Length(ir::Builder& builder, int axis) const {
  if (!program_.schedule.flat) return DomainLength(builder, axis);
  return axis == 0 ? builder.Extent(ir::kDomain, ir::Measure::kSize) : builder.I64(1);
}

Reg Elements::FlatIndex(ir::Builder& builder, const Position& position) const {
  return program_.schedule.flat ? position[0] : Flatten(builder, position);
}

void Elements::Place(ir::Builder& builder, const ir::Region& version, const Position& position) {
  ir::Kernel& kernel = program_.kernel;
  const auto run = [&](ir::Label done, ir::Label faulted) {
    ir::Regs renamed;
    ir::Region copy = ir::Clone(kernel, version, renamed);
    const auto lower = [&](ir::Builder& inner, const ir::Instruction& instruction, Reg& replacement) {
      switch (instruction.op) {
        case Op::kPosition: replacement = position[instruction.a]; break;
        case Op::kCheck:
        case Op::kFault: BreakOnFault(inner, instruction, faulted); break;
        case Op::kPrint: RecordPrint(program_, inner, instruction, FlatIndex(inner, position)); break;
        case Op::kReduce: reductions_.Accumulate(inner, instruction, FlatIndex(inner, position)); break;
        default: return false;
      }
      return true;
    };
    OnRegion(kernel, copy, [&] { ir::Expand(kernel, lower); });
    const bool ended = !copy.empty() && ir::IsTerminator(copy.back());
    builder.Append(std::move(copy));
    if (!ended) builder.Break(done);
  };
  builder.Block({}, [&](ir::Label done) {
    if (!ir::Contains(version, ir::CanFault)) {
      run(done, done);
      return;
    }
    const ir::Regs fault = builder.Block({Type::kI32, Type::kI64}, [&](ir::Label faulted) {
      program_.hints.rare.push_back(faulted);
      run(done, faulted);
    });
    RecordFault(program_, builder, FlatIndex(builder, position), fault[0], fault[1]);
    builder.Break(done);
  });
}

}  // namespace pbricks::codegen

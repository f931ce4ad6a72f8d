// Each logged value has a column of its own, so pruning drops those that the reversal does not use. If the
// loops have small bounds, the columns are private arrays. Otherwise they lie in one stream, with the
// elements side by side so that lanes store together, and a first pass counts the records.
#include "ir/derivatives/log.hpp"

#include <algorithm>
#include <cstddef>
#include <utility>

namespace pbricks::ir::derivatives {
namespace {

/// About what a GPU thread can keep without slowing the others.
constexpr std::int64_t kMostPrivateBytes = 2048;

Reg AddToCell(Builder& builder, int cell, std::int64_t amount) {
  const Reg at = builder.I64(0);
  const Reg sum = builder.With(Op::kAdd, builder.Load(Type::kI64, cell, at), amount);
  builder.Store(cell, at, sum);
  return sum;
}

void Clear(Builder& builder, int cell) { builder.Store(cell, builder.I64(0), builder.I64(0)); }

/// Runs the original, and finds how high any of the stacks in `logged` gets.
Pass Count(const Primal& primal, const std::map<Label, LoopPlan>& loops, const std::set<Label>& logged) {
  Draft draft = StartDerived(primal);
  Kernel& kernel = draft.kernel;
  kernel.body = primal.draft.kernel.body;
  const int highest = kernel.AddObject({.size = 8, .alignment = 8});
  std::vector<int> cells{highest};
  std::map<Label, int> heights;
  for (const Label loop : logged)
    heights[loop] = cells.emplace_back(kernel.AddObject({.size = 8, .alignment = 8}));
  Expand(kernel, [&](Builder& builder, const Instruction& instruction, Reg&) {
    if (instruction.op == Op::kStore) return primal.IsOutput(instruction.a);
    if (instruction.op != Op::kLoop) return instruction.op == Op::kReduce;
    Instruction loop = instruction;
    loop.regions[0].clear();
    Builder trip(kernel, loop.regions[0]);
    if (logged.contains(loop.a)) {
      const Reg height = AddToCell(trip, heights[loop.a], 1);
      const Reg at = trip.I64(0);
      trip.Store(highest, at, trip.Binary(Op::kSMax, trip.Load(Type::kI64, highest, at), height));
    }
    // Each trip of an independent loop is reversed before the next.
    Walk(instruction.regions[0], [&](const Instruction& inner) {
      if (inner.op == Op::kLoop && logged.contains(inner.a) && loops.at(loop.a).is_independent)
        Clear(trip, heights[inner.a]);
    });
    trip.Append(instruction.regions[0]);
    builder.Append(std::move(loop));
    return true;
  });
  draft.Prepend([&](Builder& builder) {
    for (const int cell : cells) Clear(builder, cell);
  });
  const int needs = draft.AddStream(ParameterKind::kOutput, 8, 8, {Source::Kind::kNeeds});
  const int most = draft.AddParameter(ParameterKind::kReduce, 8, {Source::Kind::kMostNeeded});
  if (Builder builder = draft.AtEnd(); !IsTerminator(kernel.body.back())) {
    const Reg need = builder.Load(Type::kI64, highest, builder.I64(0));
    builder.Store(needs, OwnOffset(builder, needs), need);
    builder.Do(Op::kReduce, {need}, most, static_cast<std::int64_t>(Combiner::kMax));
  }
  Promote(kernel, cells);
  return Finish(std::move(draft));
}

}  // namespace

int Log::HeightOf(Label loop) {
  if (!heights_.contains(loop)) heights_[loop] = draft_.kernel.AddObject({.size = 8, .alignment = 8});
  return heights_[loop];
}

int Log::ColumnOf(Record record, Reg name) {
  if (!objects_.contains(name)) {
    objects_[name] = draft_.kernel.AddObject({.alignment = 8});
    columns_[objects_[name]] = {record.loop, StoredType(draft_.kernel.TypeOf(name))};
  }
  return objects_[name];
}

Log::Record Log::Push(Builder& builder, Label loop) {
  return {loop, builder.With(Op::kAdd, AddToCell(builder, HeightOf(loop), 1), -1)};
}

Log::Record Log::Pop(Builder& builder, Label loop) { return {loop, AddToCell(builder, HeightOf(loop), -1)}; }

void Log::Keep(Builder& builder, Record record, Reg name, Reg value) {
  builder.Store(ColumnOf(record, name), record.number,
                Convert(builder, value, StoredType(builder.TypeOf(value))));
}

Reg Log::Recall(Builder& builder, Record record, Reg name) {
  const Type type = builder.TypeOf(name);
  return Convert(builder, builder.Load(StoredType(type), ColumnOf(record, name), record.number), type);
}

void Log::LayOut(const Primal& primal, const std::map<Label, LoopPlan>& loops, Derivative& derivative) {
  Kernel& kernel = draft_.kernel;
  std::vector<int> cells;
  for (const auto [loop, cell] : heights_) cells.push_back(cell);
  draft_.Prepend([&](Builder& builder) {
    for (const int cell : cells) Clear(builder, cell);
  });
  Promote(kernel, cells);
  Prune(draft_);
  std::set<std::int64_t> used;
  Walk(kernel.body, [&](const Instruction& access) {
    if (IsAccess(access)) used.insert(access.a);
  });
  std::erase_if(columns_, [&](const auto& column) { return !used.contains(column.first); });

  std::int64_t bytes = 0;
  std::set<Label> logged;
  for (const auto& [object, column] : columns_) {
    const std::int64_t records = loops.at(column.loop).most_records.value_or(kMostPrivateBytes);
    bytes += kernel.objects[object].size = records * ByteWidth(column.type);
    logged.insert(column.loop);
  }
  derivative.must_repeat |= !logged.empty();
  if (bytes > kMostPrivateBytes) {
    derivative.count = Count(primal, loops, logged);
    return MoveToStream(derivative);
  }
  Expand(kernel, [&](Builder& builder, const Instruction& instruction, Reg&) {
    if (!IsAccess(instruction) || !columns_.contains(instruction.a)) return false;
    Instruction access = instruction;
    access.operands[0] = builder.With(Op::kMul, access.operands[0], ByteWidth(columns_[access.a].type));
    builder.Append(std::move(access));
    return true;
  });
}

void Log::MoveToStream(Derivative& derivative) {
  Kernel& kernel = draft_.kernel;
  std::map<std::int64_t, std::int64_t> starts;
  for (const int width : {8, 4}) {
    for (const auto& [object, column] : columns_) {
      if (ByteWidth(column.type) == width)
        starts[object] = std::exchange(derivative.record_bytes, derivative.record_bytes + width);
    }
  }
  const int log = draft_.AddStream(ParameterKind::kScatter, 8, 8, {Source::Kind::kLog});
  const int shape =
      kernel.AddObject({.kind = ObjectKind::kHost,
                        .parameter = draft_.AddParameter(ParameterKind::kConstant, sizeof(LogShape),
                                                         {Source::Kind::kLogShape}),
                        .size = sizeof(LogShape),
                        .alignment = alignof(LogShape)});
  kernel.sites.push_back(
      {SiteKind::kAssert, -1, "a loop runs as often as when its trips were counted", kernel.location});
  Expand(kernel, [&](Builder& builder, const Instruction& instruction, Reg&) {
    if (!IsAccess(instruction) || !columns_.contains(instruction.a)) return false;
    const auto field = [&](std::int64_t offset) {
      return builder.Load(Type::kI64, shape, builder.I64(offset));
    };
    const Reg records = field(offsetof(LogShape, records));
    const Reg record = instruction.operands[0];
    if (instruction.op == Op::kStore)
      builder.Do(Op::kCheck, {builder.Binary(Op::kULt, record, records), record},
                 std::ssize(kernel.sites) - 1);
    const int width = ByteWidth(columns_[instruction.a].type);
    const Reg column = builder.With(Op::kMul, records, starts[instruction.a]);
    const Reg row = builder.Add(column, builder.With(Op::kMul, record, width));
    const Reg index = builder.Emit(Op::kIndex, Type::kI64);
    const Reg own = builder.With(Op::kMul, builder.Sub(index, field(offsetof(LogShape, first))), width);
    Instruction access = instruction;
    access.a = log;
    access.operands[0] = builder.Add(builder.Mul(row, field(offsetof(LogShape, elements))), own);
    builder.Append(std::move(access));
    return true;
  });
}

}  // namespace pbricks::ir::derivatives

// The gradient of a filter's weights or a model's parameters is a few sums with millions of terms each. One
// worker for each slot would leave the device idle, so the readers are cut into parts. Where neighbouring
// readers load neighbouring data, a part is dealt out to lanes too. The partial sums lie in memory by part,
// then slot, then lane, and a tree joins them.
//
// The cut follows from the shapes alone, so the bits are the same on every provider.
#include "ir/derivatives/partial_sums.hpp"

#include <algorithm>

namespace pbricks::ir::derivatives {
namespace {

/// How many sums one element of a joining pass adds.
constexpr std::int64_t kRadix = 64;

std::int64_t DivideUp(std::int64_t dividend, std::int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

Triple StepsOf(Triple lengths, std::int64_t lanes) {
  lengths[0] = DivideUp(lengths[0], lanes);
  return lengths;
}

Shift Digits(Builder& builder, Reg flat, const Triple& lengths) {
  Shift digits{};
  std::int64_t rest = Extents{lengths}.Size();
  for (int axis = 0; axis < 3; ++axis) {
    rest /= lengths[axis];
    digits[axis] = rest == 1 ? flat : builder.With(Op::kURem, flat, lengths[axis]);
    flat = rest == 1 ? builder.I64(0) : builder.With(Op::kUDiv, flat, lengths[axis]);
  }
  return digits;
}

/// Adds the numbers of an element of `from` to the own slot of `to`.
void AddElement(Builder& builder, const Sums& sums, const Target& target, int to, int from, Reg index) {
  const Reg start = builder.With(Op::kMul, index, sums.main.kernel.parameters[target.parameter].element_size);
  for (const auto [member, type] : sums.question.roles[target.parameter].active) {
    const Reg term = builder.Load(type, from, builder.With(Op::kAdd, start, member));
    builder.Atomic(Combiner::kAdd, to, OwnOffset(builder, to, member), term);
  }
}

}  // namespace

Split SplitOf(const Triple& lengths, std::int64_t wish, bool has_lanes) {
  const std::int64_t lanes = has_lanes ? std::min(kLanes, lengths[0]) : 1;
  const std::int64_t steps = Extents{StepsOf(lengths, lanes)}.Size();
  const std::int64_t shortest = DivideUp(steps, std::max<std::int64_t>(wish / lanes, 1));
  // Loops of one length are easier to schedule.
  for (std::int64_t run = shortest; run < shortest + std::min(shortest, kRadix * kRadix); ++run) {
    if (steps % run == 0) return {steps / run, lanes};
  }
  return {DivideUp(steps, shortest), lanes};
}

void VisitShare(Builder& builder, const Share& share, const Triple& lengths,
                const std::function<void(const Shift&)>& visit) {
  const auto [parts, lanes] = share.split;
  const Triple steps = StepsOf(lengths, lanes);
  const std::int64_t total = Extents{steps}.Size();
  const std::int64_t run = DivideUp(total, parts);
  const Reg first = builder.With(Op::kMul, share.part, run);
  Reg count = builder.I64(run);
  if (run * parts != total) count = builder.Binary(Op::kSMin, count, builder.Sub(builder.I64(total), first));
  const Reg begin = builder.I64(0);
  builder.For(begin, count, builder.I64(1), [&](Reg step) {
    Shift at = Digits(builder, builder.Add(first, step), steps);
    at[0] = builder.Add(builder.With(Op::kMul, at[0], lanes), share.lane);
    if (lengths[0] % lanes == 0) return visit(at);
    builder.When(builder.With(Op::kSLt, at[0], lengths[0]), [&] { visit(at); });
  });
}

int AddPartialMemory(Sums& sums, const Target& target, ParameterKind kind, const Extents& extents) {
  const std::int64_t size = sums.main.ParameterOf(target.object).element_size;
  return sums.main.AddLike(target.object, kind,
                           AddTemporary(sums.derivative, {size, kSingle, std::nullopt, extents}));
}

PartialSums& PartialSumsOf(Sums& sums, Target& target, Split split) {
  const auto known = std::ranges::find_if(
      target.partials, [&](const PartialSums& one) { return one.split == split && !one.has_all_slots; });
  if (known != target.partials.end()) return *known;
  const std::int64_t width = split.lanes > 1 ? split.lanes : target.slots.lengths[0];
  const std::int64_t rows = target.slots.Size() * split.lanes / width;
  const Extents domain =
      rows > 1 ? Extents{{width, rows, split.parts}, 3} : Extents{{width, split.parts, 1}, 2};
  return target.partials.emplace_back(
      PartialSums{split, domain, AddPartialMemory(sums, target, ParameterKind::kOutput, domain)});
}

Assignment FindAssignment(Builder& builder, const Extents& slots, Split split) {
  const auto position = [&](int axis) { return builder.Emit(Op::kPosition, Type::kI64, {}, axis); };
  const bool has_rows = slots.Size() > (split.lanes > 1 ? 1 : slots.lengths[0]);
  const Reg x = position(0);
  const Reg row = has_rows ? position(1) : builder.I64(0);
  const Reg part = position(has_rows ? 2 : 1);
  if (split.lanes > 1) return {Digits(builder, row, slots.lengths), row, {split, part, x}};
  const Shift above = Digits(builder, row, {1, slots.lengths[1], slots.lengths[2]});
  const Reg index = builder.Add(builder.With(Op::kMul, row, slots.lengths[0]), x);
  return {{x, above[1], above[2]}, index, {split, part, builder.I64(0)}};
}

std::vector<PartialSums> JoinParts(Sums& sums, Target& target, const PartialSums& parts) {
  const std::int64_t lanes = parts.split.lanes;
  const std::int64_t width = target.slots.Size() * lanes;
  std::vector<PartialSums> joins;
  std::int64_t count = parts.split.parts;
  int from = parts.object;
  while (count * lanes > kRadix) {
    const Split split = SplitOf({count, 1, 1}, DivideUp(count, kRadix), false);
    const Extents domain{{width, split.parts, 1}, 2};
    PartialSums& join = joins.emplace_back(
        PartialSums{split, domain, AddPartialMemory(sums, target, ParameterKind::kOutput, domain)});
    Builder builder(sums.main.kernel, join.code);
    const Assignment own = FindAssignment(builder, {{width, 1, 1}}, split);
    VisitShare(builder, own.share, {count, 1, 1}, [&](const Shift& at) {
      const Reg index = builder.Add(builder.With(Op::kMul, at[0], width), own.index);
      AddElement(builder, sums, target, join.object, from, index);
    });
    count = split.parts;
    from = join.object;
  }
  Builder builder(sums.main.kernel, target.collector);
  const Reg zero = builder.I64(0);
  const Reg first = builder.With(Op::kMul, builder.Emit(Op::kIndex, Type::kI64), lanes);
  VisitShare(builder, {{}, zero, zero}, {lanes, count, 1}, [&](const Shift& at) {
    const Reg row = builder.Add(builder.With(Op::kMul, at[1], width), first);
    AddElement(builder, sums, target, target.object, from, builder.Add(row, at[0]));
  });
  return joins;
}

}  // namespace pbricks::ir::derivatives

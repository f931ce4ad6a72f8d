#include "codegen/groups/collectives.hpp"

#include <algorithm>
#include <set>

#include "codegen/lower/team_memory.hpp"
#include "ir/analysis/uniformity.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen {
namespace {

using ir::Combiner;
using ir::Op;
using ir::Reg;
using ir::Type;

/// Without shuffles, one item scans this many in memory.
constexpr int kRun = 16;
/// Reading this many totals one by one is as quick as a scan of them.
constexpr std::int64_t kMostSerialTotals = 8;

bool IsCollective(Op op) { return op >= Op::kGroupReduce && op <= Op::kBroadcast; }

/// Finds the collectives that may run again with no other barrier between, by their results.
void FindRepeated(const ir::Region& region, bool in_loop, std::set<Reg>& repeated) {
  bool behind_barrier = false;
  for (const ir::Instruction& instruction : region) {
    if (IsCollective(instruction.op) && in_loop && !behind_barrier) repeated.insert(instruction.Result());
    behind_barrier = behind_barrier || IsCollective(instruction.op) || instruction.op == Op::kBarrier;
    for (const ir::Region& inner : instruction.regions)
      FindRepeated(inner, instruction.op == Op::kLoop || (in_loop && !behind_barrier), repeated);
  }
}

/// Emits one collective.
class Collective {
 public:
  /// `by_item` is an object with a slot for each item, which all collectives share.
  Collective(ir::Builder& builder, const GroupLayout& layout, const ir::Instruction& instruction, int by_item,
             bool repeated)
      : b_(builder),
        layout_(layout),
        op_(instruction.op),
        combiner_(static_cast<Combiner>(instruction.b)),
        value_(instruction.operands[0]),
        type_(builder.TypeOf(value_)),
        by_item_(by_item),
        needs_last_barrier_(repeated),
        local_(layout.LocalIndex(builder)) {}

  Reg Broadcast(Reg source, bool uniform) {
    if (!uniform) {
      Put(ByItem(), local_, value_);
      b_.Do(Op::kBarrier);
      return Finish(Get(ByItem(), source));
    }
    const int slot = NewSlots(1);
    b_.When(b_.Binary(Op::kEq, local_, source), [&] { Put(slot, b_.I32(0), value_); });
    b_.Do(Op::kBarrier);
    return Finish(Get(slot, b_.I32(0)));
  }

  Reg Combine() {
    const Reg result = layout_.on_cpu ? InOrder() : Finish(InParallel());
    // The identity of a floating sum is -0.
    if (op_ != Op::kExclusiveScan || !ir::IsFloat(type_)) return result;
    return b_.Select(b_.With(Op::kEq, local_, 0), b_.Const(type_, 0), result);
  }

 private:
  /// Slots are rewritten only after every item has read them.
  Reg Finish(Reg result) {
    if (needs_last_barrier_) b_.Do(Op::kBarrier);
    return result;
  }

  int ByItem() {
    ir::Object& object = b_.GetKernel().objects[by_item_];
    object.size = std::max(object.size, layout_.Size() * ir::ByteWidth(type_));
    needs_last_barrier_ = true;
    return by_item_;
  }

  int NewSlots(std::int64_t count) {
    return b_.GetKernel().AddObject(
        {.kind = ir::ObjectKind::kGroup, .size = count * ir::ByteWidth(type_), .alignment = 8});
  }
  Reg Offset(Reg slot) { return b_.With(Op::kMul, b_.Resize(slot, Type::kI64, true), ir::ByteWidth(type_)); }
  Reg Get(int object, Reg slot) { return b_.Load(type_, object, Offset(slot)); }
  void Put(int object, Reg slot, Reg value) { b_.Store(object, Offset(slot), value); }

  Reg Identity() { return b_.Const(type_, static_cast<std::int64_t>(ir::Identity(combiner_, type_))); }
  Reg Join(Reg left, Reg right) { return b_.Combine(combiner_, left, right); }
  Reg Lane() { return b_.Emit(Op::kLane, Type::kI32); }
  Reg Shuffle(Reg value, Reg lane) {
    if (layout_.lanes == 1) return value;
    return b_.Emit(Op::kShuffle, type_, {value, b_.With(Op::kAnd, lane, layout_.lanes - 1)});
  }

  /// The identity if the condition holds, else the slot.
  Reg GetUnless(Reg condition, int object, Reg slot) {
    return b_.If(
        condition, {type_}, [&](ir::Label end) { b_.Break(end, {Identity()}); },
        [&](ir::Label end) { b_.Break(end, {Get(object, slot)}); })[0];
  }

  /// An inclusive scan of the first `count` lanes.
  Reg ScanLanes(Reg value, std::int64_t count) {
    for (int distance = 1; distance < std::min<std::int64_t>(count, layout_.lanes); distance *= 2) {
      const Reg below = Shuffle(value, b_.With(Op::kSub, Lane(), distance));
      value = b_.Select(b_.With(Op::kSLt, Lane(), distance), value, Join(below, value));
    }
    return value;
  }

  Reg ReduceLanes(Reg value) { return JoinLanes(b_, combiner_, value, layout_.lanes); }

  /// Turns an inclusive scan of the lanes into the kind asked for.
  Reg AsAsked(Reg inclusive) {
    if (op_ != Op::kExclusiveScan) return inclusive;
    if (layout_.lanes == 1) return Identity();
    if (combiner_ == Combiner::kAdd && !ir::IsFloat(type_)) return b_.Sub(inclusive, value_);
    return b_.Select(b_.With(Op::kEq, Lane(), 0), Identity(),
                     Shuffle(inclusive, b_.With(Op::kSub, Lane(), 1)));
  }

  Reg IsLastItem() { return b_.With(Op::kEq, local_, layout_.Size() - 1); }

  /// A CPU runs the sub-groups in order, so each carries on from the one before. The last writes
  /// the total, when all have read that of an earlier trip.
  Reg InOrder() {
    const Reg zero = b_.I32(0);
    const Reg number = b_.With(Op::kUDiv, local_, layout_.lanes);
    const Reg is_first = b_.With(Op::kEq, number, 0);
    const int total = NewSlots(1);
    if (op_ == Op::kGroupReduce && !layout_.HasShortSubGroup()) {
      const int running = NewSlots(layout_.lanes);
      const Reg lane = b_.With(Op::kURem, local_, layout_.lanes);
      const Reg joined = Join(GetUnless(is_first, running, lane), value_);
      Put(running, lane, joined);
      b_.When(b_.With(Op::kEq, number, layout_.SubGroups() - 1),
              [&] { Put(total, zero, Shuffle(ReduceLanes(joined), zero)); });
      b_.Do(Op::kBarrier);
      return Get(total, zero);
    }
    const int carry = NewSlots(1);
    const Reg before = GetUnless(is_first, carry, zero);
    const Reg inclusive = ScanLanes(value_, layout_.Size());
    const Reg result = Join(before, AsAsked(inclusive));
    if (layout_.SubGroups() > 1)
      Put(carry, zero, Join(before, Shuffle(inclusive, b_.I32(layout_.lanes - 1))));
    if (op_ == Op::kGroupReduce) b_.When(IsLastItem(), [&] { Put(total, zero, result); });
    b_.Do(Op::kBarrier);
    return op_ == Op::kGroupReduce ? Get(total, zero) : result;
  }

  /// Scans each run of items, then the totals of the runs.
  Reg InParallel() {
    const int run = layout_.lanes > 1 ? layout_.lanes : kRun;
    const std::int64_t runs = (layout_.Size() + run - 1) / run;
    const Reg number = b_.With(Op::kUDiv, local_, run);
    const int totals = NewSlots(runs);
    const Reg within = layout_.lanes > 1 ? ScanByShuffles(totals, number) : ScanInMemory(totals, number);
    if (op_ == Op::kGroupReduce) return JoinTotals(totals, runs, b_.I32(runs));
    return Join(JoinTotals(totals, runs, number), within);
  }

  Reg ScanByShuffles(int totals, Reg number) {
    const bool reduces = op_ == Op::kGroupReduce && !layout_.HasShortSubGroup();
    const Reg inclusive = reduces ? ReduceLanes(value_) : ScanLanes(value_, layout_.Size());
    const Reg within = AsAsked(inclusive);
    Reg is_last = b_.With(Op::kEq, Lane(), layout_.lanes - 1);
    if (layout_.HasShortSubGroup()) is_last = b_.Binary(Op::kOr, is_last, IsLastItem());
    b_.When(is_last, [&] { Put(totals, number, inclusive); });
    b_.Do(Op::kBarrier);
    return within;
  }

  Reg ScanInMemory(int totals, Reg number) {
    const int slots = ByItem();
    Put(slots, local_, value_);
    b_.Do(Op::kBarrier);
    const Reg is_first = b_.With(Op::kEq, b_.With(Op::kURem, local_, kRun), 0);
    b_.When(is_first, [&] {
      const Reg last = b_.With(Op::kSMin, b_.With(Op::kAdd, local_, kRun - 1), layout_.Size() - 1);
      b_.For(local_, last, b_.I32(1), [&](Reg slot) {
        const Reg next = b_.With(Op::kAdd, slot, 1);
        Put(slots, next, Join(Get(slots, slot), Get(slots, next)));
      });
      Put(totals, number, Get(slots, last));
    });
    b_.Do(Op::kBarrier);
    if (op_ != Op::kExclusiveScan) return Get(slots, local_);
    return GetUnless(is_first, slots, b_.With(Op::kSub, local_, 1));
  }

  /// Joins the first `wanted` of `count` totals.
  Reg JoinTotals(int totals, std::int64_t count, Reg wanted) {
    if (count > kMostSerialTotals && count <= layout_.lanes && !layout_.HasShortSubGroup()) {
      const Reg scanned = ScanLanes(Get(totals, b_.With(Op::kSMin, Lane(), count - 1)), count);
      return b_.Select(b_.With(Op::kEq, wanted, 0), Identity(),
                       Shuffle(scanned, b_.With(Op::kSub, wanted, 1)));
    }
    if (count > kMostSerialTotals) {
      return b_.Loop({b_.I32(0), Identity()}, {type_}, [&](ir::Label loop, const ir::Regs& now) {
        b_.When(b_.Binary(Op::kEq, now[0], wanted), [&] { b_.Break(loop, {now[1]}); });
        b_.Continue(loop, {b_.With(Op::kAdd, now[0], 1), Join(now[1], Get(totals, now[0]))});
      })[0];
    }
    Reg joined = Identity();
    for (int slot = 0; slot < (op_ == Op::kGroupReduce ? count : count - 1); ++slot)
      joined = b_.Select(b_.Binary(Op::kSLt, b_.I32(slot), wanted), Join(joined, Get(totals, b_.I32(slot))),
                         joined);
    return joined;
  }

  ir::Builder& b_;
  const GroupLayout& layout_;
  Op op_;
  Combiner combiner_;
  Reg value_;
  Type type_;
  int by_item_;
  bool needs_last_barrier_;
  Reg local_;
};

}  // namespace

void ExpandCollectives(ir::Kernel& kernel, const GroupLayout& layout) {
  std::set<Reg> repeated;
  FindRepeated(kernel.body, false, repeated);
  const ir::Uniformity uniformity = FindGroupUniformity(kernel);
  std::set<Reg> from_one_item;
  ir::Walk(kernel.body, [&](const ir::Instruction& broadcast) {
    if (broadcast.op == Op::kBroadcast && uniformity.IsUniform(broadcast.operands[1]))
      from_one_item.insert(broadcast.Result());
  });
  const int by_item = kernel.AddObject({.kind = ir::ObjectKind::kGroup, .alignment = 8});
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& instruction, Reg& replacement) {
    if (!IsCollective(instruction.op)) return false;
    const Reg result = instruction.Result();
    Collective collective(builder, layout, instruction, by_item, repeated.contains(result));
    replacement = instruction.op == Op::kBroadcast
                      ? collective.Broadcast(instruction.operands[1], from_one_item.contains(result))
                      : collective.Combine();
    return true;
  });
}

}  // namespace pbricks::codegen

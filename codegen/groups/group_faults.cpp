#include "codegen/groups/group_faults.hpp"

#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "ir/definitions.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

constexpr std::int64_t kNoFault = INT32_MAX;

/// Who may not yet know of a fault.
enum class Unaware : std::uint8_t { kNobody, kGroup, kSubGroupToo };

class Marker {
 public:
  explicit Marker(ir::Label labels) : at_end_(labels), at_top_(labels) {}

  void Run(ir::Region& body) {
    while (std::exchange(changed_, false)) Visit(body, Unaware::kNobody);
    AddPolls(body);
  }

 private:
  void AddPolls(ir::Region& region) const {
    ir::Region polling;
    for (ir::Instruction& instruction : region) {
      for (ir::Region& inner : instruction.regions) AddPolls(inner);
      const bool marked = marked_.contains(&instruction);
      const bool is_barrier = instruction.op == Op::kBarrier;
      if (marked && !is_barrier) polling.push_back({.op = Op::kPollSubGroup});
      polling.push_back(std::move(instruction));
      if (marked && is_barrier) polling.push_back({.op = Op::kPollGroup});
    }
    region = std::move(polling);
  }

  void Visit(ir::Region& region, Unaware now) {
    for (ir::Instruction& instruction : region) {
      const Op op = instruction.op;
      if (op == Op::kCheck) {
        now = Unaware::kSubGroupToo;
      } else if (op == Op::kBarrier) {
        if (std::exchange(now, Unaware::kNobody) != Unaware::kNobody) marked_.insert(&instruction);
      } else if ((op == Op::kShuffle || op == Op::kBallot) && now == Unaware::kSubGroupToo) {
        marked_.insert(&instruction);
        now = Unaware::kGroup;
      } else if (ir::IsBranch(instruction)) {
        Raise((op == Op::kBreak ? at_end_ : at_top_)[instruction.a], now);
      } else if (!instruction.regions.empty()) {
        now = VisitConstruct(instruction, now);
      }
    }
  }

  /// The items that take one side may fault while the others go on, by any way out.
  Unaware VisitConstruct(ir::Instruction& construct, Unaware now) {
    const bool has_barrier =
        ir::Contains(construct, [](const ir::Instruction& inner) { return inner.op == Op::kBarrier; });
    const bool stops =
        ir::Contains(construct, [](const ir::Instruction& inner) { return inner.op == Op::kFault; });
    if (stops || (!has_barrier && ir::Contains(construct, ir::CanFault))) now = Unaware::kSubGroupToo;
    for (ir::Region& inner : construct.regions) Visit(inner, std::max(now, at_top_[construct.a]));
    return at_end_[construct.a];
  }

  void Raise(Unaware& known, Unaware now) {
    changed_ = changed_ || now > known;
    known = std::max(known, now);
  }

  std::vector<Unaware> at_end_;
  std::vector<Unaware> at_top_;
  std::set<const ir::Instruction*> marked_;
  bool changed_ = true;
};

/// Finds the sides of branches from which every path leads to a fault.
class DoomedSides {
 public:
  /// True if the region is such.
  bool Visit(const ir::Region& region) {
    bool doomed = false;
    for (const ir::Instruction& instruction : std::views::reverse(region)) {
      if (ir::IsTerminator(instruction) || Info(instruction.op).effect == ir::Effect::kConvergent)
        doomed =
            instruction.op == Op::kFault || (instruction.op == Op::kBreak && ends_.contains(instruction.a));
      if (instruction.regions.empty()) continue;
      if (doomed) ends_.insert(instruction.a);
      const bool first = Visit(instruction.regions[0]);
      const bool second = instruction.op == Op::kIf ? Visit(instruction.regions[1]) : first;
      if (first != second) faults_if[instruction.a] = first;
      doomed = first && second;
    }
    return doomed;
  }

  /// By `if`: the value of its condition that leads to a fault.
  std::map<ir::Label, bool> faults_if;

 private:
  std::set<ir::Label> ends_;  ///< The constructs after which a fault is certain.
};

}  // namespace

void AddFaultPolls(ir::Region& body, ir::Label labels) { Marker(labels).Run(body); }

FaultFlag::FaultFlag(ir::Kernel& kernel, const GroupLayout& layout)
    : layout_(layout),
      flag_(kernel.AddObject({.kind = ir::ObjectKind::kGroup, .size = 4, .alignment = 4})),
      tests_(kernel.AddObject({.kind = layout.on_cpu ? ir::ObjectKind::kGroup : ir::ObjectKind::kPrivate,
                               .size = 4,
                               .alignment = 4})) {}

void FaultFlag::Clear(ir::Builder& builder) const {
  builder.Store(flag_, builder.I64(0), builder.I32(kNoFault));
  builder.Store(tests_, builder.I64(0), builder.I32(0));
}

void FaultFlag::Raise(ir::Builder& builder) const {
  const Reg start = builder.I64(0);
  builder.Store(flag_, start, builder.Load(Type::kI32, tests_, start));
}

// The lane raises the flag in a branch of its own, which rejoins the others. Whether it leaves then depends
// on what the atomic found, so that no compiler can merge that branch into the way out.
void FaultFlag::RaiseBeforeLeaving(ir::Kernel& kernel, ir::Region& code) const {
  DoomedSides sides;
  sides.Visit(code);
  std::swap(kernel.body, code);
  ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& instruction, Reg&) {
    const bool is_doomed = instruction.op == Op::kIf && sides.faults_if.contains(instruction.a);
    if (instruction.op != Op::kCheck && !is_doomed) return false;
    const bool faults_if = is_doomed && sides.faults_if.at(instruction.a);
    const auto as_fault = [&](Reg condition) { return faults_if ? condition : builder.Not(condition); };
    const auto raise = [&](ir::Label end) {
      const Reg start = builder.I64(0);
      const Reg before =
          builder.Atomic(ir::Combiner::kExchange, flag_, start, builder.Load(Type::kI32, tests_, start));
      builder.Break(end, {builder.With(Op::kNe, before, -1)});
    };
    ir::Instruction branch = instruction;
    branch.operands[0] =
        as_fault(builder.If(as_fault(instruction.operands[0]), {Type::kBool}, raise,
                            [&](ir::Label end) { builder.Break(end, {builder.Bool(false)}); })[0]);
    builder.Append(std::move(branch));
    return true;
  });
  std::swap(kernel.body, code);
}

void FaultFlag::TestGroup(ir::Builder& builder, ir::Label leave) const {
  const Reg start = builder.I64(0);
  const Reg tests = builder.Load(Type::kI32, tests_, start);
  builder.When(builder.Binary(Op::kEq, builder.Load(Type::kI32, flag_, start), tests),
               [&] { builder.Break(leave); });
  builder.Store(tests_, start, builder.With(Op::kAnd, builder.With(Op::kAdd, tests, 1), kNoFault / 2));
}

void FaultFlag::TestSubGroup(ir::Builder& builder, Reg local_index, ir::Label leave) const {
  const auto mask = [&](std::int64_t lanes) {
    return builder.I64(static_cast<std::int64_t>(~ir::Bits{0} >> (64 - lanes)));
  };
  Reg members = mask(layout_.lanes);
  if (layout_.HasShortSubGroup()) {
    const std::int64_t rest = layout_.Size() % layout_.lanes;
    members = builder.Select(builder.With(Op::kSLt, local_index, layout_.Size() - rest), members, mask(rest));
  }
  builder.When(
      builder.Binary(Op::kNe, builder.Emit(Op::kBallot, Type::kI64, {builder.Bool(true)}), members), [&] {
        // A plain load could be merged with an earlier one.
        const Reg flag = builder.Atomic(ir::Combiner::kMin, flag_, builder.I64(0), builder.I32(kNoFault));
        builder.When(builder.With(Op::kNe, flag, kNoFault), [&] { builder.Break(leave); });
      });
}

}  // namespace pbricks::codegen

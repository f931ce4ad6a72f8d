#include "codegen/groups/group_walk.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "codegen/groups/group_faults.hpp"
#include "codegen/groups/phases.hpp"
#include "codegen/lower/interface.hpp"
#include "codegen/lower/reports.hpp"
#include "codegen/lower/team_memory.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen {
namespace {

using ir::Label;
using ir::Op;
using ir::Reg;
using ir::Type;

/// The code runs in one of two forms. Whole, its barriers are the device's. That serves a GPU if no
/// item can fault, and PTX always, where a barrier does not wait for a thread that has ended.
/// In phases, barriers lie outside the items' code: a CPU loops over the items of each phase, and
/// a GPU thread that has faulted still finds the barrier where the others wait.
class GroupWalk {
 public:
  GroupWalk(Program& program, Elements& elements, ir::Builder& builder, ir::Region version,
            const GroupLayout& layout, const std::vector<int>& arrays)
      : program_(program),
        kernel_(program.kernel),
        elements_(elements),
        b_(builder),
        layout_(layout),
        arrays_(arrays),
        whole_(std::move(version)) {
    // A team's next group reuses the memory of this one.
    const bool shares = !arrays.empty() || ir::Uses(whole_, Op::kBarrier);
    if (shares && !layout.on_cpu && program.workload.striding &&
        (whole_.empty() || !ir::IsTerminator(whole_.back())))
      whole_.push_back({.op = Op::kBarrier});
    const bool has_barriers = ir::Uses(whole_, Op::kBarrier);
    if (ir::Contains(whole_, ir::CanFault) &&
        (has_barriers || ir::Uses(whole_, Op::kShuffle) || ir::Uses(whole_, Op::kBallot))) {
      flag_.emplace(kernel_, layout);
      AddFaultPolls(whole_, kernel_.labels);
    }
    if (layout.on_cpu || (flag_ && has_barriers && !EndsFaultedThreads()))
      OnRegion(kernel_, whole_, [&] { phases_ = SplitAtBarriers(kernel_, layout); });
  }

  void Emit(const PrivateAtomics& atomics) {
    worker_ = b_.Emit(Op::kWorker, Type::kI32);
    elements_.GetReductions().Start(b_);
    if (flag_) flag_->Clear(b_);
    if (flag_ && arrays_.empty()) b_.Do(Op::kBarrier);
    // After a fault nobody reads the reductions.
    b_.Block({}, [&](Label end) {
      end_ = end;
      atomics.Around(program_, b_, [&] { Descend(2); });
      elements_.GetReductions().Finish(b_);
      b_.Break(end);
    });
  }

 private:
  bool EndsFaultedThreads() const { return flag_ && program_.target.isa == Isa::kPtx; }

  void Descend(int axis) {
    const auto visit = [&](Reg group) {
      group_[axis] = group;
      axis == 0 ? RunGroup() : Descend(axis - 1);
    };
    if (axis >= layout_.shape.rank) return visit(b_.I64(0));
    const auto word = [&](Dispatch::Word which) { return DispatchWord(program_, b_, which, axis); };
    const Reg team = b_.ToWord(b_.Emit(Op::kTeam, Type::kI32, {}, axis));
    if (layout_.on_cpu) {
      const Reg first = b_.Add(word(Dispatch::kBegin), b_.Mul(team, word(Dispatch::kStep)));
      b_.For(first, b_.Binary(Op::kSMin, b_.Add(first, word(Dispatch::kStep)), word(Dispatch::kEnd)),
             b_.I64(1), visit);
    } else if (program_.workload.striding) {
      b_.For(b_.Add(word(Dispatch::kBegin), team), word(Dispatch::kEnd), word(Dispatch::kTeams), visit);
    } else {
      visit(b_.Add(word(Dispatch::kBegin), team));
    }
  }

  void RunGroup() {
    for (const int array : arrays_) FillTeamMemory(program_, b_, array, b_.I32(0));
    if (!arrays_.empty()) b_.Do(Op::kBarrier);
    if (phases_.list.empty()) {
      Locate(worker_);
      Place(whole_, b_.I64(0));
    } else {
      RunPhases(0, static_cast<int>(phases_.list.size()), b_.I32(0));
    }
  }

  /// Runs each phase from `begin` up to `end` if it is the `next`, and gives the next after those.
  /// Only the phases of a loop are tried again, so that elsewhere the tests fold.
  Reg RunPhases(int begin, int end, Reg next) {
    while (begin < end) {
      const int loop_end = LoopEnd(begin);
      if (loop_end == begin) {
        next = RunIfNext(begin++, next);
        continue;
      }
      next = b_.Loop({next}, {Type::kI32}, [&](Label loop, const ir::Regs& first) {
        Reg now = first[0];
        for (; begin < loop_end; ++begin) now = RunIfNext(begin, now);
        b_.When(b_.With(Op::kSLt, now, loop_end), [&] { b_.Continue(loop, {now}); });
        b_.Break(loop, {now});
      })[0];
    }
    return next;
  }

  /// Past the last phase that leads back to `first`, directly or not; `first` if none does.
  int LoopEnd(int first) const {
    int end = first;
    for (int phase = first; phase < std::ssize(phases_.list); ++phase) {
      const std::set<int>& successors = phases_.list[phase].successors;
      if (!successors.empty() && *successors.begin() < std::max(end, first + 1)) end = phase + 1;
    }
    return end;
  }

  Reg RunIfNext(int number, Reg next) {
    return b_.If(
        b_.With(Op::kEq, next, number), {Type::kI32},
        [&](Label end) { b_.Break(end, {RunPhase(phases_.list[number])}); },
        [&](Label end) { b_.Break(end, {next}); })[0];
  }

  Reg RunPhase(const Phase& phase) {
    const int finished = static_cast<int>(phases_.list.size());
    const int lowest = phase.successors.empty() ? finished : *phase.successors.begin();
    const Reg start = b_.I64(0);
    choices_ = -1;
    if (phase.successors.size() > 1) {
      const ir::ObjectKind kind = layout_.on_cpu ? ir::ObjectKind::kGroup : ir::ObjectKind::kPrivate;
      choices_ = kernel_.AddObject({.kind = kind, .size = 8, .alignment = 4});
      b_.Store(choices_, start, b_.I32(finished));
      b_.Store(choices_, b_.I64(4), b_.I32(0));
    }
    b_.Append(phase.prologue);
    RunItems(phase.items);
    if (lowest != finished) b_.Do(Op::kBarrier);
    if (flag_ && (lowest != finished || layout_.on_cpu) && ir::Contains(phase.items, ir::CanFault))
      flag_->TestGroup(b_, end_);
    if (choices_ < 0) return b_.I32(lowest);
    const Reg next = b_.Load(Type::kI32, choices_, start);
    if (layout_.on_cpu) RequireAgreement(next, b_.Load(Type::kI32, choices_, b_.I64(4)));
    return next;
  }

  /// Keeps the lowest and the highest phase that an item goes on to.
  void NoteChoice(ir::Builder& builder, std::int64_t next) const {
    if (choices_ < 0) return;
    for (const auto& [offset, op] : {std::pair(0, Op::kSMin), std::pair(4, Op::kSMax)}) {
      const Reg at = builder.I64(offset);
      builder.Store(choices_, at, builder.With(op, builder.Load(Type::kI32, choices_, at), next));
    }
  }

  /// An item that missed the barrier would go on with values that it never computed.
  void RequireAgreement(Reg lowest, Reg highest) {
    b_.When(b_.Binary(Op::kNe, lowest, highest), [&] {
      Locate(b_.I32(0));
      RecordFault(program_, b_, FlatIndex(b_), b_.I32(Fault::kMissedBarrier), b_.I64(0));
      b_.Break(end_);
    });
  }

  void RunItems(const ir::Region& items) {
    if (!layout_.on_cpu) {
      Locate(worker_);
      return Place(items, b_.I64(0));
    }
    b_.For(b_.I64(0), b_.I64(layout_.SubGroups()), b_.I64(1), [&](Reg turn) {
      const Reg first = b_.With(Op::kMul, b_.Resize(turn, Type::kI32, true), layout_.lanes);
      Locate(b_.Add(first, worker_));
      // SeparateLanes has added the lane to x.
      if (layout_.KeepsRows()) code_local_ = LocalPosition(b_, first);
      const Reg present =
          layout_.HasShortSubGroup() ? b_.With(Op::kSLt, local_index_, layout_.Size()) : b_.Bool(true);
      b_.When(present, [&] { Place(items, turn); });
    });
  }

  Position LocalPosition(ir::Builder& builder, Reg index) const {
    Position local{};
    std::int64_t left = layout_.Size();
    for (int axis = 0; axis < 3; ++axis) {
      const std::int64_t length = layout_.shape.lengths[axis];
      local[axis] = builder.ToWord(left == 1        ? builder.I32(0)
                                   : left == length ? index
                                                    : builder.With(Op::kURem, index, length));
      index = builder.With(Op::kUDiv, index, length);
      left /= length;
    }
    return local;
  }

  void Locate(Reg local_index) {
    local_index_ = local_index;
    code_local_ = LocalPosition(b_, local_index);
  }

  Reg FlatIndex(ir::Builder& builder) const {
    Position position = LocalPosition(builder, local_index_);
    for (int axis = 0; axis < 3; ++axis)
      position[axis] =
          builder.Add(builder.With(Op::kMul, group_[axis], layout_.shape.lengths[axis]), position[axis]);
    return elements_.FlatIndex(builder, position);
  }

  void Place(ir::Region code, Reg turn) {
    if (!layout_.on_cpu && !EndsFaultedThreads() && ir::Uses(code, Op::kPollSubGroup))
      flag_->RaiseBeforeLeaving(kernel_, code);
    Placement placement{.index = [this](ir::Builder& builder) { return FlatIndex(builder); },
                        .lower = std::bind_front(&GroupWalk::Lower, this)};
    if (phases_.turn != ir::kNoReg) {
      placement.renamed.assign(phases_.turn + 1, ir::kNoReg);
      placement.renamed[phases_.turn] = turn;
    }
    if (flag_) placement.on_fault = [this](ir::Builder& builder) { flag_->Raise(builder); };
    if (EndsFaultedThreads()) placement.abandon = end_;
    elements_.Place(b_, code, placement);
  }

  bool Lower(ir::Builder& builder, const ir::Instruction& instruction, Reg& replacement,
             Label abandon) const {
    switch (instruction.op) {
      case Op::kLocalPosition: replacement = code_local_[instruction.a]; break;
      case Op::kGroupPosition: replacement = group_[instruction.a]; break;
      case Op::kNextPhase: NoteChoice(builder, instruction.a); break;
      case Op::kPollSubGroup: flag_->TestSubGroup(builder, local_index_, abandon); break;
      case Op::kPollGroup:
        // RunPhase tests between phases.
        if (phases_.list.empty()) flag_->TestGroup(builder, end_);
        break;
      default: return false;
    }
    return true;
  }

  Program& program_;
  ir::Kernel& kernel_;
  Elements& elements_;
  ir::Builder& b_;
  const GroupLayout& layout_;
  const std::vector<int>& arrays_;
  ir::Region whole_;
  Phases phases_;
  std::optional<FaultFlag> flag_;
  Label end_ = 0;
  int choices_ = -1;  ///< The object for NoteChoice, if the running phase has a choice.
  Reg worker_ = ir::kNoReg;
  Reg local_index_ = ir::kNoReg;
  Position group_{};
  Position code_local_{};  ///< What `localposition` stands for.
};

}  // namespace

void EmitGroupWalk(Program& program, Elements& elements, ir::Builder& builder, ir::Region version,
                   const GroupLayout& layout, const std::vector<int>& arrays, const PrivateAtomics& atomics) {
  GroupWalk(program, elements, builder, std::move(version), layout, arrays).Emit(atomics);
}

}  // namespace pbricks::codegen

// A loop whose trips need no order. Each of a seat's workers takes every n-th step and keeps sums of its own,
// which the owner joins at the end, in the order of the workers.
//
// A search for the greatest term keeps the first of equal ones, which shows in its index or in the sign of a
// zero. So each worker also notes the step that gave its best term, and the owner breaks ties by that.
#include "codegen/teams/spread_loop.hpp"

#include <algorithm>
#include <map>

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Regs;
using ir::Type;

/// Bounds the instructions of the trips that a worker has in flight.
constexpr std::int64_t kBudget = 400;
constexpr std::int64_t kMostTripsInFlight = 8;

using Kind = ir::LoopTerms::Join::Kind;

bool IsFloatingExtreme(const ir::LoopTerms::Join& join, Type type) {
  return join.kind == Kind::kCombined && ir::IsFloat(type) && join.combiner > ir::Combiner::kMul;
}

class SpreadLoop {
 public:
  SpreadLoop(ir::Builder& builder, const Crew& crew, const SharedLoop& shared)
      : b_(builder), crew_(crew), seats_(crew.GetSeats()), shared_(shared), parts_(shared.parts) {
    for (const std::size_t parameter : parts_.carried)
      types_.push_back(b_.TypeOf(shared.loop.parameters[parameter]));
    for (std::size_t place = 0; place < joins_.size(); ++place) {
      if (joins_[place].kind != Kind::kSelected) continue;
      notes_[place] = types_.size();
      types_.push_back(Type::kI32);
    }
  }

  Regs Emit() {
    const bool along_trips = RunsAlongTrips(crew_.GetSharing(), shared_, seats_.Spanned());
    const auto is_wide = [](const ir::LoopTerms::Access& access) {
      return access.aligned && access.stride == access.width;
    };
    const bool is_short = 16 * ir::CountInstructions(parts_.terms) <= kBudget;
    if (along_trips && std::ranges::all_of(parts_.accesses, is_wide))
      trips_ = std::min(16 / parts_.accesses[0].width, is_short ? 16 : 4);
    duty_ = crew_.Assign(b_, seats_.Spanned(), along_trips, INT32_MAX);
    steps_ = b_.With(Op::kUDiv, crew_.CountTrips(b_, shared_, INT32_MAX), trips_);

    ir::Region code;
    ir::Builder inner(b_.GetKernel(), code);
    const Regs sums = RunSteps(inner);
    for (std::size_t i = 0; i < sums.size(); ++i)
      SumOf(inner, i, duty_.seat, duty_.lane).Store(inner, sums[i]);
    crew_.Attempt(b_, duty_.has_one, code, {});
    crew_.Meet(b_, ir::Contains(parts_.terms, ir::CanFault));

    const Regs names = crew_.NamesInTrip(b_, shared_, {}, steps_, trips_, 0);
    Regs parameters;
    for (const Reg parameter : shared_.loop.parameters) parameters.push_back(names[parameter]);
    const Regs totals = JoinLanes();
    for (std::size_t i = 0; i < joins_.size(); ++i) parameters[parts_.carried[i]] = totals[i];
    // The next loop may reuse the memory.
    if (!sums.empty()) crew_.Meet(b_, false);
    return parameters;
  }

 private:
  Regs RunSteps(ir::Builder& builder) const {
    const Regs names = crew_.NamesAt(builder, shared_, duty_.seat);
    Regs carried;
    for (std::size_t i = 0; i < joins_.size(); ++i) {
      // All ones make a NaN, which fmin and fmax pass over.
      const ir::Combiner combiner =
          IsFloatingExtreme(joins_[i], types_[i]) ? ir::Combiner::kAnd : joins_[i].combiner;
      carried.push_back(
          builder.Const(types_[i], static_cast<std::int64_t>(ir::Identity(combiner, types_[i]))));
    }
    carried.resize(types_.size(), builder.I32(INT32_MAX));
    carried.push_back(duty_.lane);
    std::vector<Type> types = types_;
    types.push_back(Type::kI32);
    std::int64_t together = std::max<std::int64_t>(kMostTripsInFlight / trips_, 2);
    while (together > 1 && together * trips_ * ir::CountInstructions(parts_.terms) > kBudget) together /= 2;
    // A part of a sum may overflow where the whole does not.
    SharedLoop wrapping = shared_;
    for (ir::Instruction& join : wrapping.parts.rest) join.no_signed_wrap = false;
    for (const std::int64_t steps : std::set<std::int64_t, std::greater<>>{together, 1}) {
      carried = builder.Loop(carried, types, [&](ir::Label loop, Regs now) {
        const Reg step = now.back();
        builder.When(
            builder.Binary(Op::kSLe, steps_, builder.With(Op::kAdd, step, (steps - 1) * duty_.lanes)),
            [&] { builder.Break(loop, now); });
        std::vector<Regs> copies;
        for (std::int64_t copy = 0; copy < steps * trips_; ++copy)
          copies.push_back(crew_.NamesInTrip(builder, shared_, names, step, trips_,
                                             copy / trips_ * duty_.lanes * trips_ + copy % trips_));
        Crew::RunTogether(builder, parts_.terms, copies);
        for (Regs& copy : copies) Crew::RunRest(builder, wrapping, copy, now);
        for (std::size_t copy = 0; copy < copies.size(); ++copy) {
          const Reg own =
              builder.With(Op::kAdd, step, static_cast<std::int64_t>(copy) / trips_ * duty_.lanes);
          for (const auto& [place, note] : notes_)
            now[note] = builder.Select(copies[copy][joins_[place].test], own, now[note]);
        }
        now.back() = builder.With(Op::kAdd, step, steps * duty_.lanes);
        builder.Continue(loop, now);
      });
    }
    carried.pop_back();
    return carried;
  }

  GroupSlot SumOf(ir::Builder& builder, std::size_t sum, const Position& seat, Reg lane) const {
    const std::int64_t table = 8 * std::int64_t{crew_.GetProgram().workers};
    const Reg slot = builder.Add(builder.With(Op::kMul, lane, seats_.Count()), seats_.Encode(builder, seat));
    const int width = ir::ByteWidth(types_[sum]);
    return {crew_.Workspace(table * std::ssize(types_)), builder.With(Op::kMul, slot, width),
            table * static_cast<std::int64_t>(sum), width};
  }

  /// Gives an owner the loop's first values, joined with the sums of all its lanes.
  Regs JoinLanes() const {
    if (types_.empty()) return {};
    const Reg lanes = b_.Select(seats_.IsOwner(b_), b_.I32(duty_.lanes), b_.I32(0));
    Regs initial;
    for (const std::size_t parameter : parts_.carried) initial.push_back(shared_.loop.operands[parameter]);
    initial.resize(types_.size(), b_.I32(-1));
    initial.push_back(b_.I32(0));
    return b_.Loop(initial, types_, [&](ir::Label loop, Regs now) {
      const Reg lane = now.back();
      now.pop_back();
      b_.When(b_.Binary(Op::kSLe, lanes, lane), [&] { b_.Break(loop, now); });
      Regs parts;
      for (std::size_t i = 0; i < types_.size(); ++i)
        parts.push_back(SumOf(b_, i, crew_.OwnSeat(), lane).Load(b_, types_[i]));
      Regs next = Join(now, parts);
      next.push_back(b_.With(Op::kAdd, lane, 1));
      b_.Continue(loop, next);
    });
  }

  Regs Join(const Regs& running, const Regs& parts) const {
    Regs next = running;
    std::map<std::size_t, Reg> wins;
    for (const auto& [place, note] : notes_) {
      wins[place] = Wins(joins_[place].combiner, parts[place], running[place],
                         b_.Binary(Op::kSLt, parts[note], running[note]));
      next[note] = b_.Select(wins[place], parts[note], running[note]);
    }
    for (std::size_t i = 0; i < joins_.size(); ++i) {
      const ir::LoopTerms::Join& join = joins_[i];
      if (join.kind != Kind::kCombined) {
        next[i] = b_.Select(wins[join.kind == Kind::kSelected ? i : join.leader], parts[i], running[i]);
      } else if (IsFloatingExtreme(join, types_[i])) {
        next[i] =
            b_.Binary(join.combiner == ir::Combiner::kMin ? Op::kFMin : Op::kFMax, running[i], parts[i]);
      } else {
        next[i] = b_.Combine(join.combiner, running[i], parts[i]);
      }
    }
    return next;
  }

  Reg Wins(ir::Combiner combiner, Reg part, Reg running, Reg is_earlier) const {
    const bool is_float = ir::IsFloat(b_.TypeOf(part));
    const Op less = is_float ? Op::kFLt : combiner >= ir::Combiner::kUMin ? Op::kULt : Op::kSLt;
    const bool rises = combiner == ir::Combiner::kMax || combiner == ir::Combiner::kUMax;
    const Reg beats = rises ? b_.Binary(less, running, part) : b_.Binary(less, part, running);
    const Reg ties = b_.And(b_.Binary(is_float ? Op::kFEq : Op::kEq, running, part), is_earlier);
    return b_.Binary(Op::kOr, beats, ties);
  }

  ir::Builder& b_;
  const Crew& crew_;
  const Seats& seats_;
  const SharedLoop& shared_;
  const ir::LoopTerms& parts_;
  const std::vector<ir::LoopTerms::Join>& joins_ = *parts_.joins;
  std::vector<Type> types_;  ///< Of the sums: the carried parameters, and then the notes of steps.
  std::map<std::size_t, std::size_t> notes_;  ///< By the place of a selected parameter: that of its note.
  std::int64_t trips_ = 1;                    ///< In a step.
  Crew::Duty duty_;
  Reg steps_ = ir::kNoReg;
};

}  // namespace

bool CanSpread(const Crew& crew, const SharedLoop& shared) {
  const Program& program = crew.GetProgram();
  return shared.parts.joins && !shared.ragged && Volume(program.schedule.tile) == 1 &&
         16 * std::ssize(shared.parts.carried) * program.workers <= crew.MostWorkspace() &&
         (program.schedule.reordered || !HasFloatingSums(program.kernel, shared));
}

Regs EmitSpreadLoop(ir::Builder& builder, const Crew& crew, const SharedLoop& shared) {
  return SpreadLoop(builder, crew, shared).Emit();
}

}  // namespace pbricks::codegen

// A loop whose trips need no order. Each of a seat's workers takes every n-th step and keeps sums of its own,
// which the owner joins at the end, in the order of the workers.
//
// A floating maximum needs no order either, unless it is a zero that the workers found with both signs. The
// loop keeps the first of those, so then the owner runs all its trips again.
#include "codegen/teams/spread_loop.hpp"

#include <algorithm>

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Regs;
using ir::Type;

/// Bounds the instructions of the trips that a worker has in flight.
constexpr std::int64_t kBudget = 400;
constexpr std::int64_t kMostTripsInFlight = 8;

bool IsExtreme(ir::Combiner combiner, Type type) {
  return ir::IsFloat(type) && combiner > ir::Combiner::kMul;
}

class SpreadLoop {
 public:
  SpreadLoop(ir::Builder& builder, const Crew& crew, const SharedLoop& shared)
      : b_(builder), crew_(crew), seats_(crew.GetSeats()), shared_(shared), parts_(shared.parts) {
    for (const std::size_t parameter : parts_.carried)
      types_.push_back(b_.TypeOf(shared.loop.parameters[parameter]));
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
    Reg in_doubt = b_.Bool(false);
    for (std::size_t i = 0; i < sums.size(); ++i) parameters[parts_.carried[i]] = Join(i, in_doubt);
    for (std::size_t i = 0; i < parameters.size(); ++i)
      parameters[i] = b_.Select(in_doubt, shared_.loop.operands[i], parameters[i]);
    // The next loop may reuse the memory.
    if (!sums.empty()) crew_.Meet(b_, false);
    return parameters;
  }

 private:
  Regs RunSteps(ir::Builder& builder) const {
    const Regs names = crew_.NamesAt(builder, shared_, duty_.seat);
    Regs carried;
    for (std::size_t i = 0; i < types_.size(); ++i)
      carried.push_back(
          builder.Const(types_[i], static_cast<std::int64_t>(ir::Identity((*parts_.joins)[i], types_[i]))));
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

  Reg Join(std::size_t sum, Reg& in_doubt) const {
    const ir::Combiner combiner = (*parts_.joins)[sum];
    const Reg lanes = b_.Select(seats_.IsOwner(b_), b_.I32(duty_.lanes), b_.I32(0));
    const Regs initial{b_.I32(0), shared_.loop.operands[parts_.carried[sum]], in_doubt};
    const Regs results = b_.Loop(initial, {types_[sum], Type::kBool}, [&](ir::Label loop, const Regs& now) {
      const Reg running = now[1], next = b_.With(Op::kAdd, now[0], 1);
      b_.When(b_.Binary(Op::kSLe, lanes, now[0]), [&] { b_.Break(loop, {running, now[2]}); });
      const Reg part = SumOf(b_, sum, crew_.OwnSeat(), now[0]).Load(b_, types_[sum]);
      if (!IsExtreme(combiner, types_[sum]))
        return b_.Continue(loop, {next, b_.Combine(combiner, running, part), now[2]});
      const Reg wins = combiner == ir::Combiner::kMax ? b_.Binary(Op::kFLt, running, part)
                                                      : b_.Binary(Op::kFLt, part, running);
      const Reg is_equal = b_.Binary(Op::kFEq, running, part), word = b_.ToWord(running);
      const Reg clashes = b_.And(is_equal, b_.Binary(Op::kNe, word, b_.ToWord(part)));
      b_.Continue(loop, {next, b_.Select(wins, part, running), b_.Binary(Op::kOr, now[2], clashes)});
    });
    in_doubt = results[1];
    return results[0];
  }

  ir::Builder& b_;
  const Crew& crew_;
  const Seats& seats_;
  const SharedLoop& shared_;
  const ir::LoopTerms& parts_;
  std::vector<Type> types_;  ///< Of the sums.
  std::int64_t trips_ = 1;   ///< In a step.
  Crew::Duty duty_;
  Reg steps_ = ir::kNoReg;
};

}  // namespace

bool CanSpread(const Crew& crew, const SharedLoop& shared) {
  const Program& program = crew.GetProgram();
  // Trips that store cannot be run again.
  const bool may_repeat = ir::Uses(shared.parts.rest, Op::kFLt);
  return shared.parts.joins && !shared.ragged && Volume(program.schedule.tile) == 1 &&
         8 * std::ssize(shared.parts.carried) * program.workers <= crew.MostWorkspace() &&
         (program.schedule.reordered || !HasFloatingSums(program.kernel, shared)) &&
         !(may_repeat && ir::Uses(shared.parts.terms, Op::kStore));
}

Regs EmitSpreadLoop(ir::Builder& builder, const Crew& crew, const SharedLoop& shared) {
  return SpreadLoop(builder, crew, shared).Emit();
}

}  // namespace pbricks::codegen

// An element's code is cut at the loops that can be shared. The parts between them run on the element's owner
// alone, and the loops on the whole team:
//
//   part; loop; part      becomes      if (owner) part;
//                                      barrier;
//                                      most trips, by the team;
//                                      if (owner) { the loop, for the trips that are left; part }
//
// Every worker must reach every barrier, so an element that returns or faults before the last one only leaves
// its part. A fault also raises an alarm, at which the whole team gives up at the next barrier.
#include "codegen/teams/cooperate.hpp"

#include <algorithm>

#include "codegen/groups/collectives.hpp"
#include "codegen/teams/chunked_loop.hpp"
#include "codegen/teams/coalescing.hpp"
#include "codegen/teams/spread_loop.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

class Cooperation {
 public:
  Cooperation(Program& program, const std::vector<int>& outputs)
      : program_(program), kernel_(program.kernel), stores_(program, outputs) {
    const Schedule& schedule = program.schedule;
    sharing_ = schedule.chunk > 0 ? FindSharing(kernel_, AxesOf(schedule.team), Volume(schedule.tile) > 1)
                                  : Sharing{.start = kernel_.body, .done = kernel_.NewLabel()};
    for (SharedLoop& shared : sharing_.loops) shared.packed = shared.packed && !schedule.abreast;
    ir::Walk(kernel_.body, [&](const ir::Instruction& instruction) {
      if (ir::CanFault(instruction)) site_ = instruction.a;
    });
  }

  void Run() {
    ir::Region body;
    ir::Builder builder(kernel_, body);
    builder.Block({}, [&](ir::Label done) {
      builder.Block({}, [&](ir::Label alarm) {
        EmitParts(builder, alarm);
        builder.Break(done);
      });
      site_ >= 0 ? builder.Do(Op::kFault, {builder.I64(0)}, site_) : builder.Break(done);
    });
    kernel_.body = std::move(body);
    ExpandCollectives(kernel_, {{{program_.workers, 1, 1}}, program_.target.sub_group_size});
    const Seats seats(program_);
    ir::Expand(kernel_, [&](ir::Builder& inner, const ir::Instruction& instruction, Reg& replacement) {
      const int axis = static_cast<int>(instruction.a);
      if (instruction.op == Op::kPosition) replacement = seats.PositionOf(inner, seats.Own(inner), axis);
      if (instruction.op == Op::kLocalPosition)
        replacement = axis == 0 ? inner.ToWord(inner.Emit(Op::kWorker, Type::kI32)) : inner.I64(0);
      return replacement != ir::kNoReg;
    });
  }

 private:
  void EmitParts(ir::Builder& builder, ir::Label alarm) {
    Crew crew(program_, sharing_, alarm);
    crew.Start(builder, site_ >= 0);
    Reg active =
        builder.And(crew.GetSeats().IsOwner(builder), crew.GetSeats().IsInTask(builder, crew.OwnSeat()));
    ir::Region part = sharing_.start;
    for (auto shared = sharing_.loops.begin(); shared != sharing_.loops.end(); ++shared) {
      std::set<Reg> needed;
      for (const SharedLoop& later : std::span(shared, sharing_.loops.end())) {
        needed.merge(ir::FindInputs({&later.loop, 1}));
        needed.merge(ir::FindInputs(later.after));
      }
      active = crew.Attempt(builder, active, part, Crew::Outputs(part, needed));
      crew.Lend(builder, *shared);
      if (!part.empty()) crew.Meet(builder, ir::Contains(part, ir::CanFault));
      part = shared->after;
      part.insert(part.begin(), shared->loop);
      part[0].operands = CanSpread(crew, *shared) ? EmitSpreadLoop(builder, crew, *shared)
                                                  : EmitChunkedLoop(builder, crew, *shared, active);
    }
    if (!stores_.Any()) return EmitLastPart(builder, active, std::move(part));
    crew.Attempt(builder, active, part, {});
    crew.Meet(builder, ir::Contains(part, ir::CanFault));
    stores_.CopyOut(builder);
  }

  void EmitLastPart(ir::Builder& builder, Reg active, ir::Region part) const {
    const ir::Instruction end{.op = Op::kBreak, .a = sharing_.done};
    if (part.empty() || !ir::IsTerminator(part.back())) part.push_back(end);
    builder.Append(ir::Instruction{
        .op = Op::kIf, .a = sharing_.done, .operands = {active}, .regions = {std::move(part), {end}}});
  }

  Program& program_;
  ir::Kernel& kernel_;
  CoalescedStores stores_;
  Sharing sharing_;
  std::int64_t site_ = -1;  ///< Of any fault.
};

}  // namespace

void Cooperate(Program& program, const std::vector<int>& outputs) { Cooperation(program, outputs).Run(); }

}  // namespace pbricks::codegen

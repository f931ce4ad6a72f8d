#include "codegen/teams/crew.hpp"

#include <algorithm>

#include "codegen/lower/elements.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

/// For a ragged loop's counts, the totals of reductions and the alarm, in bytes for each worker and loop.
constexpr std::int64_t kSpareBytes = 8;

Reg Exact(ir::Builder& builder, Op op, Reg left, Reg right, bool no_signed_wrap) {
  return no_signed_wrap ? builder.Exactly(op, left, right) : builder.Binary(op, left, right);
}

std::int64_t AlignmentOf(const GroupSlot& slot) {
  const std::int64_t bits = slot.alignment | slot.constant;
  return bits & -bits;
}

}  // namespace

Reg GroupSlot::Load(ir::Builder& builder, Type type) const {
  const Reg at = builder.With(Op::kAdd, builder.Resize(offset, Type::kI64, true), constant);
  const Reg value =
      builder.Emit(Op::kLoad, type == Type::kBool ? Type::kI8 : type, {at}, object, AlignmentOf(*this));
  return type == Type::kBool ? builder.With(Op::kNe, value, 0) : value;
}

void GroupSlot::Store(ir::Builder& builder, Reg value) const {
  if (builder.TypeOf(value) == Type::kBool) value = builder.Resize(value, Type::kI8, false);
  const Reg at = builder.With(Op::kAdd, builder.Resize(offset, Type::kI64, true), constant);
  builder.Do(Op::kStore, {at, value}, object, AlignmentOf(*this));
}

Crew::Crew(Program& program, const Sharing& sharing, ir::Label alarm)
    : program_(program),
      kernel_(program.kernel),
      sharing_(sharing),
      definitions_(kernel_),
      seats_(program),
      layout_{{{program.workers, 1, 1}}, program.target.sub_group_size},
      alarm_(alarm),
      workspace_(kernel_.AddObject({.kind = ir::ObjectKind::kGroup, .alignment = 16})),
      most_workspace_(program.target.group_memory - program.workload.table_bytes -
                      kSpareBytes * (1 + std::ssize(sharing.loops)) * (program.workers + 64)) {
  for (const ir::Instruction& recipe : sharing.recipes) recipes_[recipe.Result()] = &recipe;
  for (const SharedLoop& shared : sharing.loops) {
    for (const Reg input : InputsOf(shared)) {
      if (recipes_.contains(input) || tables_.contains(input)) continue;
      const std::int64_t bytes = seats_.Count() * ir::ByteWidth(kernel_.TypeOf(input));
      tables_[input] = kernel_.AddObject({.kind = ir::ObjectKind::kGroup, .size = bytes, .alignment = 8});
      most_workspace_ -= bytes + 16;
    }
  }
}

void Crew::Start(ir::Builder& builder, bool can_fault) {
  own_ = seats_.Own(builder);
  builder.Append(sharing_.recipes);
  if (!can_fault) return;
  flag_.emplace(kernel_, layout_);
  flag_->Clear(builder);
  builder.Do(Op::kBarrier);
}

Reg Crew::Attempt(ir::Builder& builder, Reg condition, const ir::Region& code,
                  const ir::Regs& outputs) const {
  if (code.empty()) return condition;
  ir::Instruction block{.op = Op::kBlock, .a = kernel_.NewLabel(), .results = outputs, .regions = {{}}};
  block.results.push_back(kernel_.NewRegister(Type::kBool));
  const auto give_up = [&](ir::Builder& inner) {
    ir::Regs zeros;
    for (const Reg result : block.results) zeros.push_back(inner.Const(kernel_.TypeOf(result), 0));
    inner.Break(block.a, zeros);
  };
  ir::Regs names;
  ir::Region copy = ir::Clone(kernel_, code, names);
  ReplaceFaults(kernel_, copy, [&](ir::Builder& inner) {
    flag_->Raise(inner);
    give_up(inner);
  });
  OnRegion(kernel_, copy, [&] {
    ir::Expand(kernel_, [&](ir::Builder& inner, const ir::Instruction& branch, Reg&) {
      const bool ends = branch.op == Op::kBreak && branch.a == sharing_.done;
      if (ends) give_up(inner);
      return ends;
    });
  });
  const bool ended = ir::IsTerminator(copy.back());
  ir::Builder inner(kernel_, block.regions[0]);
  inner.When(inner.Not(condition), [&] { give_up(inner); });
  inner.Append(std::move(copy));
  ir::Regs values;
  for (const Reg output : outputs) values.push_back(names[output]);
  if (!ended) {
    values.push_back(inner.Bool(true));
    inner.Break(block.a, values);
  }
  const Reg completed = block.results.back();
  builder.Append(std::move(block));
  return completed;
}

ir::Regs Crew::Outputs(const ir::Region& code, const std::set<Reg>& wanted) {
  ir::Regs outputs;
  for (const ir::Instruction& instruction : code)
    std::ranges::copy_if(instruction.results, std::back_inserter(outputs),
                         [&](Reg result) { return wanted.contains(result); });
  return outputs;
}

void Crew::Meet(ir::Builder& builder, bool polls) const {
  builder.Do(Op::kBarrier);
  if (polls) flag_->TestGroup(builder, alarm_);
}

std::set<Reg> Crew::InputsOf(const SharedLoop& shared) const {
  std::set<Reg> inputs = ir::FindInputs(shared.parts.terms);
  // A loop that only joins its terms is run whole by the helpers.
  if (shared.parts.joins) inputs.merge(ir::FindInputs(shared.parts.rest));
  for (const ir::Instruction& term : shared.parts.terms) {
    for (const Reg result : term.results) inputs.erase(result);
  }
  for (const Reg parameter : shared.loop.parameters) inputs.erase(parameter);
  for (const ir::Induction& induction : shared.parts.inductions) {
    inputs.insert(shared.loop.operands[induction.parameter]);
    if (induction.step != ir::kNoReg) inputs.insert(induction.step);
  }
  return inputs;
}

void Crew::Lend(ir::Builder& builder, const SharedLoop& shared) const {
  builder.When(seats_.IsOwner(builder), [&] {
    for (const Reg input : InputsOf(shared)) {
      if (!tables_.contains(input)) continue;
      const int width = ir::ByteWidth(kernel_.TypeOf(input));
      GroupSlot{tables_.at(input), builder.With(Op::kMul, seats_.Encode(builder, own_), width), 0, width}
          .Store(builder, input);
    }
  });
}

Crew::Duty Crew::Assign(ir::Builder& builder, Axes axes, bool along_trips, std::int64_t most_lanes) const {
  const std::int64_t seats = seats_.Count(axes);
  const std::int64_t lanes = std::min(program_.workers / seats, most_lanes);
  const Reg worker = builder.Emit(Op::kWorker, Type::kI32);
  Duty duty{.lanes = lanes};
  duty.seat = seats_.Decode(builder, along_trips ? builder.With(Op::kUDiv, worker, lanes) : worker, axes);
  duty.lane =
      builder.With(Op::kAnd, along_trips ? worker : builder.With(Op::kUDiv, worker, seats), lanes - 1);
  duty.has_one = seats_.IsInTask(builder, duty.seat);
  if (lanes * seats < program_.workers)
    duty.has_one = builder.And(duty.has_one, builder.With(Op::kULt, worker, lanes * seats));
  return duty;
}

void Crew::Name(ir::Builder& builder, Reg reg, const Position& seat, ir::Regs& names) const {
  if (names[reg] != ir::kNoReg) return;
  const auto recipe = recipes_.find(reg);
  if (recipe == recipes_.end()) {
    const Type type = kernel_.TypeOf(reg);
    const int width = ir::ByteWidth(type);
    names[reg] =
        GroupSlot{tables_.at(reg), builder.With(Op::kMul, seats_.Encode(builder, seat), width), 0, width}
            .Load(builder, type);
  } else if (recipe->second->op == Op::kPosition) {
    names[reg] = seats_.PositionOf(builder, seat, static_cast<int>(recipe->second->a));
  } else {
    for (const Reg operand : recipe->second->operands) Name(builder, operand, seat, names);
    builder.Append(ir::Clone(kernel_, {recipe->second, 1}, names));
  }
}

ir::Regs Crew::NamesAt(ir::Builder& builder, const SharedLoop& shared, const Position& seat) const {
  ir::Regs names(sharing_.axes.size(), ir::kNoReg);
  for (const Reg input : InputsOf(shared)) Name(builder, input, seat, names);
  return names;
}

ir::Regs Crew::NamesInTrip(ir::Builder& builder, const SharedLoop& shared, ir::Regs names, Reg first,
                           std::int64_t factor, std::int64_t offset) const {
  names.resize(sharing_.axes.size(), ir::kNoReg);
  for (const ir::Induction& induction : shared.parts.inductions) {
    const Reg parameter = shared.loop.parameters[induction.parameter];
    const Type type = kernel_.TypeOf(parameter);
    // CountTrips keeps the counter's distance from its start within an int.
    const bool exact = parameter == shared.parts.counter.reg;
    const Reg step = induction.step != ir::kNoReg ? Lookup(names, induction.step)
                                                  : builder.Const(type, induction.constant);
    const Reg far = Exact(builder, Op::kMul, builder.Resize(first, type, true),
                          builder.With(Op::kMul, step, factor), exact);
    const Reg start =
        Exact(builder, Op::kAdd, Lookup(names, shared.loop.operands[induction.parameter]), far, exact);
    names[parameter] = Exact(builder, Op::kAdd, start, builder.With(Op::kMul, step, offset), exact);
  }
  return names;
}

Reg Crew::CountTrips(ir::Builder& builder, const SharedLoop& shared, std::int64_t most) const {
  const ir::Counter& counter = shared.parts.counter;
  const Reg trips = ir::EmitTripsLeft(builder, counter, counter.first, definitions_);
  most = std::min(most, (std::int64_t{1} << 30) / std::abs(counter.step));
  return builder.Resize(builder.With(Op::kSMax, builder.With(Op::kSMin, trips, most), 0), Type::kI32, true);
}

void Crew::RunTogether(ir::Builder& builder, std::span<const ir::Instruction> code,
                       std::span<ir::Regs> copies) {
  for (const ir::Instruction& instruction : code) {
    ir::Region all;
    for (ir::Regs& names : copies) all.push_back(ir::Clone(builder.GetKernel(), {&instruction, 1}, names)[0]);
    // Which copy fails does not matter: the elements then run again one by one.
    for (; instruction.op == Op::kCheck && all.size() > 1; all.pop_back())
      all[0].operands[0] = builder.And(all[0].operands[0], all.back().operands[0]);
    builder.Append(std::move(all));
  }
}

void Crew::RunRest(ir::Builder& builder, const SharedLoop& shared, ir::Regs& names, ir::Regs& carried) {
  const std::vector<std::size_t>& places = shared.parts.carried;
  for (std::size_t i = 0; i < places.size(); ++i) names[shared.loop.parameters[places[i]]] = carried[i];
  builder.Append(ir::Clone(builder.GetKernel(), shared.parts.rest, names));
  for (std::size_t i = 0; i < places.size(); ++i)
    carried[i] = Lookup(names, shared.loop.regions[0].back().operands[places[i]]);
}

int Crew::Workspace(std::int64_t bytes) const {
  kernel_.objects[workspace_].size = std::max(kernel_.objects[workspace_].size, bytes);
  return workspace_;
}

}  // namespace pbricks::codegen

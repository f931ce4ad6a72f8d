#include "codegen/lower/elements.hpp"

#include <utility>

#include "codegen/lower/interface.hpp"
#include "codegen/lower/reports.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen {

using ir::Op;
using ir::Reg;
using ir::Type;

void OnRegion(ir::Kernel& kernel, ir::Region& region, const std::function<void()>& passes) {
  std::swap(kernel.body, region);
  passes();
  std::swap(kernel.body, region);
}

void ReplaceFaults(ir::Kernel& kernel, ir::Region& region, const std::function<void(ir::Builder&)>& leave) {
  OnRegion(kernel, region, [&] {
    ir::Expand(kernel, [&](ir::Builder& builder, const ir::Instruction& check, Reg&) {
      if (check.op == Op::kFault) leave(builder);
      if (check.op == Op::kCheck) builder.When(builder.Not(check.operands[0]), [&] { leave(builder); });
      return ir::CanFault(check);
    });
  });
}

Reg Elements::Length(ir::Builder& builder, int axis) const {
  if (!program_.workload.flat) return DomainLength(builder, axis);
  return axis == 0 ? builder.Extent(ir::kDomain, ir::Measure::kSize) : builder.I64(1);
}

Reg Elements::SuitsInterior(ir::Builder& builder) const {
  Reg suits = builder.Bool(true);
  for (int axis = 0; axis < 3 && program_.schedule.padded; ++axis) {
    const Reg end = DispatchWord(program_, builder, Dispatch::kEnd, axis);
    const Reg length = builder.Sub(end, DispatchWord(program_, builder, Dispatch::kBegin, axis));
    suits = builder.And(suits, builder.Binary(Op::kEq, length, Length(builder, axis)));
  }
  return suits;
}

Reg Elements::FlatIndex(ir::Builder& builder, const Position& position) const {
  return program_.workload.flat ? position[0] : Flatten(builder, position);
}

void Elements::Place(ir::Builder& builder, const ir::Region& version, const Position& position) {
  const auto lower = [&](ir::Builder&, const ir::Instruction& instruction, Reg& replacement, ir::Label) {
    if (instruction.op == Op::kPosition || instruction.op == Op::kGroupPosition)
      replacement = position[instruction.a];
    return replacement != ir::kNoReg;
  };
  Place(builder, version,
        {.index = [&](ir::Builder& inner) { return FlatIndex(inner, position); }, .lower = lower});
}

void Elements::Place(ir::Builder& builder, const ir::Region& version, Placement placement) {
  ir::Kernel& kernel = program_.kernel;
  const auto run = [&](ir::Label done, ir::Label faulted) {
    ir::Region copy = ir::Clone(kernel, version, placement.renamed);
    const auto lower = [&](ir::Builder& inner, const ir::Instruction& instruction, Reg& replacement) {
      const auto fault = [&] {
        if (placement.on_fault) placement.on_fault(inner);
        inner.Break(faulted, {inner.I32(instruction.a), instruction.operands.back()});
      };
      switch (instruction.op) {
        case Op::kCheck: inner.When(inner.Not(instruction.operands[0]), fault); break;
        case Op::kFault: fault(); break;
        case Op::kPrint: RecordPrint(program_, inner, instruction, placement.index(inner)); break;
        case Op::kReduce:
        case Op::kWideReduce: reductions_.Accumulate(inner, instruction, placement.index(inner)); break;
        default: return placement.lower(inner, instruction, replacement, placement.abandon.value_or(done));
      }
      return true;
    };
    OnRegion(kernel, copy, [&] { ir::Expand(kernel, lower); });
    const bool ended = !copy.empty() && ir::IsTerminator(copy.back());
    builder.Append(std::move(copy));
    if (!ended) builder.Break(done);
  };
  builder.Block({}, [&](ir::Label done) {
    if (!ir::Contains(version, ir::CanFault)) return run(done, done);
    const ir::Regs fault = builder.Block({Type::kI32, Type::kI64}, [&](ir::Label faulted) {
      program_.hints.rare.push_back(faulted);
      run(done, faulted);
    });
    RecordFault(program_, builder, placement.index(builder), fault[0], fault[1]);
    builder.Break(placement.abandon.value_or(done));
  });
}

}  // namespace pbricks::codegen

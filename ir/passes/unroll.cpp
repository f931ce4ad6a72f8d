#include "ir/passes/unroll.hpp"

#include "ir/analysis/loops.hpp"
#include "ir/builder.hpp"

namespace pbricks::ir {

void UnrollLoops(Kernel& kernel, int factor, std::int64_t largest) {
  const Definitions definitions(kernel);
  Expand(kernel, [&](Builder& builder, const Instruction& loop, Reg&) {
    if (loop.op != Op::kLoop) return false;
    const Region& trip = loop.regions[0];
    if (Uses(trip, Op::kLoop) || CountInstructions(trip) > largest || !FindCount(loop, definitions))
      return false;
    Instruction unrolled = loop;
    Region& body = unrolled.regions[0];
    for (int copy = 1; copy < factor; ++copy) {
      Regs renamed(kernel.registers.size(), kNoReg);
      for (std::size_t i = 0; i < loop.parameters.size(); ++i)
        renamed[loop.parameters[i]] = body.back().operands[i];
      body.pop_back();
      Builder(kernel, body).Append(Clone(kernel, trip, renamed));
    }
    builder.Append(std::move(unrolled));
    return true;
  });
}

Instruction Unrolled(Kernel& kernel, const Instruction& loop, std::int64_t trips) {
  Instruction block{.op = Op::kBlock, .a = loop.a, .results = loop.results, .regions = {{}}};
  Builder builder(kernel, block.regions[0]);
  std::vector<Type> types;
  for (const Reg parameter : loop.parameters) types.push_back(kernel.TypeOf(parameter));
  Regs values = loop.operands;
  for (; trips > 0; --trips) {
    Regs names(kernel.registers.size(), kNoReg);
    for (std::size_t i = 0; i < values.size(); ++i) names[loop.parameters[i]] = values[i];
    values = builder.Block(types, [&](Label end) {
      Region trip = Clone(kernel, loop.regions[0], names);
      Walk(trip, [&](Instruction& next) {
        if (next.op == Op::kContinue && next.a == loop.a)
          next = {.op = Op::kBreak, .a = end, .operands = next.operands};
      });
      builder.Append(std::move(trip));
    });
  }
  values.clear();
  for (const Reg result : loop.results) values.push_back(builder.Const(kernel.TypeOf(result), 0));
  builder.Break(block.a, values);
  return block;
}

}  // namespace pbricks::ir

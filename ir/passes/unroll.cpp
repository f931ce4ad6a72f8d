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

}  // namespace pbricks::ir

#include "ir/passes/hoisting.hpp"

#include <algorithm>
#include <set>

#include "ir/analysis/counters.hpp"
#include "ir/builder.hpp"
#include "ir/definitions.hpp"

namespace pbricks::ir {

void HoistInvariants(Kernel& kernel) {
  const Definitions definitions(kernel);
  Expand(kernel, [&](Builder& builder, const Instruction& loop, Reg&) {
    if (loop.op != Op::kLoop || Uses(loop.regions[0], Op::kLoop)) return false;
    Instruction rest = loop;
    std::set<Reg> changing(loop.parameters.begin(), loop.parameters.end());
    // The first trip is sure to get past the exit of a loop that counts to a constant.
    const std::optional<Counter> counter = FindCounter(loop, kernel, definitions);
    const Label passed_exit =
        counter && ConstantTrips(*counter, definitions) ? loop.regions[0][counter->exit].a : -1;
    bool at_head = true;
    std::erase_if(rest.regions[0], [&](const Instruction& instruction) {
      const bool pure = Info(instruction.op).effect == Effect::kPure;
      const bool reads = instruction.op == Op::kLoad && IsReadOnly(kernel, kernel.objects[instruction.a]);
      const bool invariant =
          std::ranges::none_of(instruction.operands, [&](Reg operand) { return changing.contains(operand); });
      if (invariant &&
          ((pure && !Divides(instruction)) || (at_head && (pure || reads || instruction.op == Op::kCheck)))) {
        builder.Append(instruction);
        return true;
      }
      at_head = at_head && (pure || reads || (instruction.op == Op::kIf && instruction.a == passed_exit));
      changing.insert(instruction.results.begin(), instruction.results.end());
      return false;
    });
    builder.Append(std::move(rest));
    return true;
  });
}

}  // namespace pbricks::ir

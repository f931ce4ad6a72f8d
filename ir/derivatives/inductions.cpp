#include "ir/derivatives/inductions.hpp"

#include <cstdlib>

#include "ir/definitions.hpp"

namespace pbricks::ir::derivatives {
namespace {

constexpr std::int64_t kLargestOfUse = std::int64_t{1} << 30;

}  // namespace

std::optional<std::int64_t> Induction::MostTrips() const {
  if (!is_exact || !range.Within({-kLargestOfUse, kLargestOfUse})) return std::nullopt;
  return (range.high - range.low) / std::abs(step) + 1;
}

std::map<Reg, Induction> FindInductions(const Kernel& kernel, const Ranges& ranges) {
  const Definitions definitions(kernel);
  std::map<Reg, Induction> counters;
  std::vector<const Instruction*> loops(kernel.labels);
  Walk(kernel.body, [&](const Instruction& instruction) {
    if (instruction.op == Op::kLoop) loops[instruction.a] = &instruction;
    if (instruction.op != Op::kLoop && instruction.op != Op::kContinue) return;
    for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
      const Reg parameter = loops[instruction.a]->parameters[i];
      const Reg value = instruction.operands[i];
      if (instruction.op == Op::kLoop) {
        counters[parameter] = {instruction.a, value, 0, true, ranges.values[parameter]};
        continue;
      }
      const auto counter = counters.find(parameter);
      if (counter == counters.end()) continue;
      const Definition sum = definitions[value];
      const std::int64_t step = definitions.Constant(sum.operands[1]).value_or(0);
      const bool counts = sum.op == Op::kAdd && sum.operands[0] == parameter && step != 0 &&
                          Interval::Of(step).Within({-kLargestOfUse, kLargestOfUse});
      if (!counts || (counter->second.step != 0 && counter->second.step != step)) {
        counters.erase(counter);
        continue;
      }
      counter->second.step = step;
      counter->second.is_exact &= sum.no_signed_wrap || !MayWrap(Op::kAdd, kernel.TypeOf(value),
                                                                 counter->second.range, Interval::Of(step));
    }
  });
  std::erase_if(counters, [](const auto& entry) { return entry.second.step == 0; });
  return counters;
}

}  // namespace pbricks::ir::derivatives

#include "ir/analysis/loops.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "ir/analysis/counters.hpp"

namespace pbricks::ir {
namespace {

/// The `if` at the top level of the loop that holds its only way out, or null.
const Instruction* FindSoleExit(const Instruction& loop) {
  const Region& body = loop.regions[0];
  if (!EndsWithContinue(loop)) return nullptr;
  const Instruction* exit = nullptr;
  std::set<Label> inner;
  const auto leaves = [&](const Instruction& instruction) {
    if (!instruction.regions.empty()) inner.insert(instruction.a);
    return CanFault(instruction) || (IsBranch(instruction) && !inner.contains(instruction.a));
  };
  for (const Instruction& instruction : std::span(body).first(body.size() - 1)) {
    if (!Contains(instruction, leaves)) continue;
    if (exit != nullptr || instruction.op != Op::kIf) return nullptr;
    exit = &instruction;
  }
  const auto only_breaks = [](const Region& side) {
    return side.back().op == Op::kBreak && std::ranges::all_of(side, [](const Instruction& instruction) {
             return instruction.regions.empty();
           });
  };
  return exit != nullptr && std::ranges::all_of(exit->regions, only_breaks) ? exit : nullptr;
}

}  // namespace

std::unordered_map<Reg, std::int64_t> FindCounterMultiples(const Kernel& kernel,
                                                           const Definitions& definitions) {
  std::unordered_map<Reg, std::int64_t> multiples;
  std::vector<const Instruction*> loops(kernel.labels);
  Walk(kernel.body, [&](const Instruction& instruction) {
    if (instruction.op == Op::kLoop) loops[instruction.a] = &instruction;
    if (instruction.op != Op::kLoop && instruction.op != Op::kContinue) return;
    for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
      const Reg parameter = loops[instruction.a]->parameters[i];
      if (!IsInteger(kernel.TypeOf(parameter))) continue;
      const Definition value = definitions[instruction.operands[i]];
      const bool steps = value.op == Op::kAdd && value.operands[0] == parameter;
      multiples[parameter] |=
          definitions.Constant(steps ? value.operands[1] : instruction.operands[i]).value_or(1) | 1 << 30;
    }
  });
  for (auto& [parameter, bits] : multiples) bits = static_cast<std::int64_t>(bits & -static_cast<Bits>(bits));
  std::erase_if(multiples, [](const auto& entry) { return entry.second == 1; });
  return multiples;
}

std::optional<CountedLoop> FindCount(const Instruction& loop, const Definitions& definitions) {
  const Instruction* exit = FindSoleExit(loop);
  if (exit == nullptr) return std::nullopt;
  Definition test = definitions[exit->operands[0]];
  if (test.op == Op::kXor && definitions.Constant(test.operands[1])) test = definitions[test.operands[0]];
  if (Info(test.op).signature != "b:II") return std::nullopt;
  const bool limit_first = definitions.Constant(test.operands[0]).has_value();
  const auto limit = definitions.Constant(test.operands[limit_first ? 0 : 1]);
  if (!limit) return std::nullopt;
  Reg tested = test.operands[limit_first ? 1 : 0];
  while (definitions[tested].op >= Op::kTrunc && definitions[tested].op <= Op::kSExt)
    tested = definitions[tested].operands[0];
  for (std::size_t i = 0; i < loop.parameters.size(); ++i) {
    const Reg counter = loop.parameters[i];
    const Reg next = loop.regions[0].back().operands[i];
    const auto step = definitions.Constant(definitions[next].operands[1]);
    const auto first = definitions.Constant(loop.operands[i]);
    const bool counts = definitions[next].op == Op::kAdd && definitions[next].operands[0] == counter;
    if (!counts || !first || !step || (tested != counter && tested != next)) continue;
    const double distance = static_cast<double>(*limit) - static_cast<double>(*first);
    return CountedLoop{counter, *step, std::abs(distance / static_cast<double>(*step)), exit};
  }
  return std::nullopt;
}

}  // namespace pbricks::ir

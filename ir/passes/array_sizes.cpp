// The facts go into a copy of the kernel, whose ranges then bound each length. So a length may also differ
// between elements, as `x % n + 1` does. Sizes are rounded up to a power of two, so that few kernels
// serve all launches. Accesses are checked against the true length, which the body still computes.
#include "ir/passes/array_sizes.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "ir/analysis/ranges.hpp"
#include "ir/builder.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/range_folding.hpp"
#include "ir/passes/specialize.hpp"

namespace pbricks::ir {
namespace {

/// By object: the most bytes that an element can ask for.
std::map<std::int64_t, std::int64_t> FindNeeds(Kernel kernel, const Facts& facts) {
  Specialize(kernel, facts);
  FoldByRanges(kernel, facts, DomainBounds(facts));
  const Ranges ranges = FindRanges(kernel, facts, DomainBounds(facts));
  std::map<std::int64_t, std::int64_t> needs;
  Walk(kernel.body, [&](const Instruction& reserve) {
    if (reserve.op == Op::kReserve)
      needs[reserve.a] = std::max(needs[reserve.a], ranges.values[reserve.operands[0]].high);
  });
  return needs;
}

void LeaveToHost(Kernel& kernel) {
  kernel = {.name = kernel.name,
            .location = kernel.location,
            .reach = Reach::kNative,
            .obstacle = "the kernel has local arrays of variable length that may take more than " +
                        std::to_string(kMaxPrivateBytes) + " bytes",
            .remedy = "limit the length with std::min or an assert, or keep them in a ScatterStream",
            .obstacle_location = kernel.location,
            .parameters = kernel.parameters};
}

}  // namespace

std::vector<HostValue> ValuesBehindLengths(const Kernel& kernel) {
  std::vector<const Instruction*> definitions(kernel.registers.size());
  std::vector<Reg> pending;
  Walk(kernel.body, [&](const Instruction& instruction) {
    if (instruction.op == Op::kReserve) pending.push_back(instruction.operands[0]);
    // Whether an array is declared at all may depend on the launch too.
    const auto reserves = [](const Instruction& inner) { return inner.op == Op::kReserve; };
    if (instruction.op == Op::kIf && Contains(instruction, reserves))
      pending.push_back(instruction.operands[0]);
    if (instruction.regions.empty() && !instruction.results.empty())
      definitions[instruction.Result()] = &instruction;
  });
  std::set<HostValue> values;
  std::vector<bool> seen(kernel.registers.size());
  for (bool takes_all = false; !pending.empty();) {
    const Reg reg = pending.back();
    pending.pop_back();
    if (seen[reg]) continue;
    seen[reg] = true;
    const Instruction* definition = definitions[reg];
    if (definition != nullptr) {
      pending.insert(pending.end(), definition->operands.begin(), definition->operands.end());
      if (definition->op != Op::kLoad || kernel.objects[definition->a].kind != ObjectKind::kHost) continue;
      const Instruction* offset = definitions[definition->operands[0]];
      if (offset != nullptr && offset->op == Op::kConst)
        values.insert({static_cast<int>(definition->a), offset->a, kernel.TypeOf(reg)});
    } else if (!std::exchange(takes_all, true)) {
      // What a branch or a loop gives may depend on any integer.
      for (Reg other = 0; other < kernel.registers.size(); ++other) {
        if (definitions[other] != nullptr && definitions[other]->op == Op::kLoad &&
            IsInteger(kernel.TypeOf(other)))
          pending.push_back(other);
      }
    }
  }
  return {values.begin(), values.end()};
}

void SizeArrays(Kernel& kernel, const Facts& facts) {
  constexpr std::int64_t kLeast = 64;
  const std::map<std::int64_t, std::int64_t> needs = FindNeeds(kernel, facts);
  std::int64_t total = 0;
  for (const auto& [object, bytes] : needs) total += std::min(bytes, kMaxPrivateBytes + 1);
  if (total > kMaxPrivateBytes) return LeaveToHost(kernel);
  for (const auto& [object, bytes] : needs)
    kernel.objects[object].size =
        static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::max(bytes, kLeast)));
  Expand(kernel,
         [](Builder&, const Instruction& instruction, Reg&) { return instruction.op == Op::kReserve; });
}

}  // namespace pbricks::ir

#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "ir/analysis/interpreter.hpp"

namespace pbricks::test {

/// By parameter: a stream's data or a host value.
using Memory = std::vector<std::vector<std::byte>>;

/// A kernel with a launch. Apart from the bits of NaNs, its result is the same in whatever order
/// the elements run.
struct Trial {
  ir::Kernel kernel;
  ir::Facts facts;  ///< With every shape, and no values.
  Memory memory;
  std::vector<ir::Type> types;  ///< By parameter: what its memory holds.
  /// If not -1, the input that shares the memory of the output `alias_target`.
  int alias = -1;
  int alias_target = -1;

  /// Registers that may hold any value without making the kernel undefined.
  std::set<ir::Reg> arbitrary;
  /// Constructs that end a loop.
  std::set<ir::Label> essential;

  const ir::Extents& Domain() const { return facts.shapes.at(ir::kDomain); }
  bool HasGroups() const { return kernel.parameters[0].kind == ir::ParameterKind::kGroupItem; }
  /// The parameter whose memory `parameter` uses.
  int Owner(int parameter) const { return parameter == alias ? alias_target : parameter; }
  /// A launch on `data`, which starts as a copy of `memory`.
  ir::Invocation Invoke(Memory& data) const {
    ir::Invocation invocation{.facts = facts};
    for (int i = 0; i < std::ssize(data); ++i) invocation.memory.emplace_back(data[Owner(i)]);
    return invocation;
  }
};

struct Result {
  Memory memory;
  ir::Outcome outcome;
};

/// Each seed uses a random subset of the IR, so that simple kernels, which passes treat specially,
/// are as likely as tangled ones. The interpreter needs about `steps` steps at most.
Trial GenerateTrial(std::uint64_t seed, std::int64_t steps);

/// Applies every exact operation that takes `type` to values that are hard to get right.
Trial OperationsTrial(ir::Type type);

}  // namespace pbricks::test

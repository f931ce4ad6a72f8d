#pragma once

#include <array>
#include <functional>
#include <unordered_map>
#include <vector>

#include "ir/analysis/interval.hpp"
#include "ir/facts.hpp"

namespace pbricks::ir {

/// Bounds on integers, given the conditions and checks that control has passed.
struct Ranges {
  /// By register, where it is defined.
  std::vector<Interval> values;
  /// By register: the first two operands of its instruction, as they are there.
  std::vector<std::array<Interval, 2>> operands;
  /// The offset of each access that can run.
  std::unordered_map<const Instruction*, Interval> offsets;
};

/// Is given an access, and the bounds that any register has there. In a loop only the last call holds.
using Bounds = std::function<Interval(Reg)>;
using AccessVisitor = std::function<void(const Instruction&, const Bounds&)>;

/// The ranges for the elements in `box`.
Ranges FindRanges(const Kernel& kernel, const Facts& facts, const Box& box,
                  const AccessVisitor& at_access = {});

/// A box that holds the domain, whether or not its shape is known.
Box DomainBounds(const Facts& facts);

/// The shape of a parameter or of kDomain, or null if it is not known.
const Extents* FindShape(const Kernel& kernel, const Facts& facts, int parameter);

/// kDomain for a parameter that always has the domain's shape, else the parameter.
int ShapeOwner(const Kernel& kernel, int parameter);

}  // namespace pbricks::ir

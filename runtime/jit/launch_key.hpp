#pragma once

#include "codegen/small_vector.hpp"
#include "codegen/target.hpp"
#include "ir/facts.hpp"

namespace pbricks::runtime {

/// All the facts of a launch that its code may depend on.
struct LaunchKey {
  /// Those that code depends on whether or not it is specialised. See codegen::Request and ir::Facts.
  struct Flags {
    codegen::MathMode math = codegen::MathMode::kExact;
    bool check_bounds = true;
    bool aliased = false;
    bool aligned = false;
    bool gapped = false;
    bool borrowed = false;
    bool short_rows = false;
    bool broad = false;
    bool deep = false;
    /// On the CPU: the elements of a box must run one at a time, in order.
    bool one_lane = false;
    int size_bits = 63;
    int stack_limit = 64;

    bool operator==(const Flags&) const = default;
  };

  Flags flags;
  ir::Extents domain;
  /// By parameter.
  codegen::SmallVector<ir::Extents, 8> shapes;
  /// By position in ir::Usage::steering_values.
  codegen::SmallVector<ir::Bits, 8> values;
};

}  // namespace pbricks::runtime

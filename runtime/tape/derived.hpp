// The derivatives of kernels, made once in a process.
#pragma once

#include <optional>

#include "codegen/small_vector.hpp"
#include "runtime/job/job.hpp"
#include "runtime/tape/layout.hpp"

namespace pbricks::runtime::tape {

/// An ad::Role that is quick to compare.
struct Cast {
  const Layout* active = nullptr;
  const Layout* declared = nullptr;
  bool in_rows = false;
  bool is_seeded = false;
  bool is_fresh = false;
  bool is_on_cluster = false;

  bool operator==(const Cast&) const = default;
};
using Casts = codegen::SmallVector<Cast, 8>;

struct DerivedPass {
  CachedKernel* kernel = nullptr;
  std::vector<ad::Source> sources;
  /// By parameter: its operand, but for its shape and memory. Those of the original's host values are unused.
  std::vector<Operand> operands;
  ad::Domain domain;
  bool has_log = false;
};

struct Derived {
  /// Without its passes, which are below.
  ad::Derivative plan;
  std::optional<DerivedPass> count;
  std::vector<DerivedPass> passes;
  /// By parameter of the original: the active numbers of what it writes, or null; some pass reads its value.
  std::vector<const Layout*> results;
  std::vector<bool> needs;
  /// By parameter that is in rows: the numbers of the derivative that is added to its targets.
  std::vector<const Layout*> row_numbers;
  bool is_reverse = false;
};

/// Throws a GradientError if the job's kernel has no derivative.
const Derived& Derive(const Job& job, bool is_reverse, Casts casts);

/// A kernel that writes the same again and prints nothing, or null if there is none.
CachedKernel* ReplayOf(CachedKernel& kernel);

}  // namespace pbricks::runtime::tape

#pragma once

#include "ir/derivatives/contents.hpp"
#include "ir/derivatives/draft.hpp"

namespace pbricks::ir::derivatives {

/// A kernel in the form that both modes start from. Active numbers travel as floats. An OutputStream is
/// loaded only at the start and stored only at the end. Every reduction of active numbers is a sum.
struct Primal {
  Draft draft;
  Contents contents;
  /// The passes that must run first, and the results.
  Derivative derivative;
  /// By object: the kernel loads from it; it stores to it.
  std::vector<bool> is_loaded;
  std::vector<bool> is_stored;

  /// True for a float with a derivative.
  bool IsActive(Reg reg) const { return contents.IsActive(reg) && IsFloat(draft.kernel.TypeOf(reg)); }
  /// True for the object of an OutputStream.
  bool IsOutput(std::int64_t object) const;
};

/// Throws NoDerivative. Only reverse mode gains from unrolled loops.
Primal Prepare(const Kernel& kernel, const Question& question, bool unrolls = false);

/// The primal's declarations, with outputs made inputs and with scatters on copies.
Draft StartDerived(const Primal& primal);

/// Adds memory of zeros for the derivatives of a private or group object, and gives its object.
int AddScratchShadow(Draft& draft, std::int64_t object);

}  // namespace pbricks::ir::derivatives

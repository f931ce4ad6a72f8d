#pragma once

#include "ir/derivatives/log.hpp"

namespace pbricks::ir::derivatives {

/// The objects for the derivatives of one of the original's, or -1 where those are zero.
struct Shadow {
  int loaded = -1;  ///< Takes the derivative of each load: as an atomic addition, unless it is private.
  int stored = -1;  ///< Gives the derivative of each store.
};

struct Shadows {
  std::vector<Shadow> objects;
  std::map<std::int64_t, int> reductions;  ///< By parameter: the object with the derivative of its sum.
};

/// Appends code that runs the element again, and then backwards.
void EmitReversal(const Primal& primal, const Reversible& plan, const Shadows& shadows, Draft& draft,
                  Log& log);

}  // namespace pbricks::ir::derivatives

// The parts of <pbricks/algorithms.hpp> that need no template.

#include "pbricks/algorithms/detail/passes.hpp"
#include "pbricks/errors.hpp"
#include "runtime/api/convert.hpp"
#include "runtime/support/shapes.hpp"

namespace pbricks::detail {

void abi2::ThrowArgumentError(const char* function, Text problem) {
  throw ArgumentError(function + (": " + std::string(runtime::ViewOf(problem))));
}

void RequireShape(const char* algorithm, const char* name, const Shape& shape, const Shape& wanted) {
  if (shape == wanted) return;
  RefuseArgument(algorithm, name + (" has shape " + runtime::Spell(runtime::ExtentsOf(shape))) +
                                ", and needs " + runtime::Spell(runtime::ExtentsOf(wanted)));
}

}  // namespace pbricks::detail

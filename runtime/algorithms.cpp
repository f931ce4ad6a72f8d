// The parts of <pbricks/algorithms.hpp> that need no template.

#include "pbricks/algorithms/detail/passes.hpp"
#include "pbricks/errors.hpp"
#include "runtime/shapes.hpp"
#include "runtime/support/report.hpp"

namespace pbricks::detail {

void RefuseArgument(const char* algorithm, const std::string& problem) {
  throw ArgumentError(algorithm + (": " + problem));
}

void RequireShape(const char* algorithm, const char* name, const Shape& shape, const Shape& wanted) {
  if (shape == wanted) return;
  RefuseArgument(algorithm, name + (" has shape " + runtime::Spell(runtime::ExtentsOf(shape))) +
                                ", and needs " + runtime::Spell(runtime::ExtentsOf(wanted)));
}

void AddReport(Report& total, const Report& part) {
  // Until something has run, the provider is only a forecast.
  if (total.tasks == 0) total.provider.clear();
  Report named = part;
  if (total.tasks > 0 && part.tasks == 0) named.provider.clear();
  runtime::AddReport(total, named);
}

bool RanOnHost(const Report& report) {
  return report.provider == "cpu" || report.provider == "cpu:0" || report.provider == "native" ||
         report.provider == "seq";
}

}  // namespace pbricks::detail

// The parts of <pbricks/algorithms.hpp> that need no template.
#include <string_view>

#include "pbricks/algorithms/detail/passes.hpp"
#include "pbricks/errors.hpp"
#include "runtime/shapes.hpp"
#include "runtime/support/report.hpp"

namespace pbricks::detail {
namespace {

void AddOnce(std::string& list, std::string_view entry, std::string_view separator) {
  const std::string mark(separator);
  if (entry.empty() || (mark + list + mark).find(mark + std::string(entry) + mark) != std::string::npos)
    return;
  list += (list.empty() ? "" : mark) + std::string(entry);
}

}  // namespace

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
  if (total.tasks == 0 || part.tasks > 0) {
    for (std::string_view names = part.provider; !names.empty();) {
      const std::string_view name = names.substr(0, names.find('+'));
      AddOnce(total.provider, name, "+");
      names.remove_prefix(std::min(names.size(), name.size() + 1));
    }
  }
  AddOnce(total.fallback_reason, part.fallback_reason, ". Then: ");
  runtime::AddCounts(total, part);
}

bool RanOnHost(const Report& report) {
  return report.provider == "cpu" || report.provider == "native" || report.provider == "seq";
}

}  // namespace pbricks::detail

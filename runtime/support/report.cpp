#include "runtime/support/report.hpp"

#include <algorithm>

namespace pbricks::runtime {

void AddReport(Report& total, const Report& part) {
  AddCounts(total, part);
  for (std::size_t begin = 0, end = 0; begin < part.provider.size(); begin = end + 1) {
    end = std::min(part.provider.find('+', begin), part.provider.size());
    const std::string name = part.provider.substr(begin, end - begin);
    if (('+' + total.provider + '+').find('+' + name + '+') != std::string::npos) continue;
    total.provider += (total.provider.empty() ? "" : "+") + name;
  }
  if (total.fallback_reason.find(part.fallback_reason) != std::string::npos) return;
  total.fallback_reason += (total.fallback_reason.empty() ? "" : ". Also: ") + part.fallback_reason;
}

}  // namespace pbricks::runtime

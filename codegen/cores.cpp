#include "codegen/cores.hpp"

#include <llvm/Support/Threading.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <string>

namespace pbricks::codegen {

int QuotaInCores(const std::filesystem::path& root, std::filesystem::path group) {
  std::int64_t least = INT_MAX;
  for (group = group.relative_path();; group = group.parent_path()) {
    std::int64_t quota = 0;  // The word "max" where there is none.
    std::int64_t period = 0;
    if (std::ifstream(root / group / "cpu.max") >> quota >> period && quota > 0 && period > 0)
      least = std::min(least, (quota + period - 1) / period);
    if (group.empty()) return static_cast<int>(least);
  }
}

int UsableCores() {
  static const int kCores = [] {
    std::string group;
    std::ifstream lines("/proc/self/cgroup");
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("0::")) group = line.substr(3);
    }
    const auto allowed = static_cast<int>(llvm::hardware_concurrency().compute_thread_count());
    return std::min(allowed, QuotaInCores("/sys/fs/cgroup", group));
  }();
  return kCores;
}

}  // namespace pbricks::codegen

#include "runtime/support/free_memory.hpp"

#include <fstream>
#include <string>

#include "pbricks/errors.hpp"

namespace pbricks::runtime {

std::int64_t FreeHostMemory() {
  std::ifstream file("/proc/meminfo");
  for (std::string word; file >> word;) {
    std::int64_t kibibytes = 0;
    if (word == "MemAvailable:" && file >> kibibytes) return kibibytes << 10;
  }
  throw ProviderError("/proc/meminfo does not tell how much memory is free; set a memory limit");
}

}  // namespace pbricks::runtime

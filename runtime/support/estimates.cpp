#include "runtime/support/estimates.hpp"

#include <algorithm>
#include <array>

#include "codegen/cores.hpp"

namespace pbricks::runtime {
namespace {

struct Speed {
  double overhead;
  double operations;  ///< These two are a second, and for each core where `uses_cores`.
  double bytes;
  bool uses_cores;
};

constexpr std::array<Speed, 4> kSpeeds{{
    {3e-7, 6e9, 1e10, false},
    {1e-5, 6e9, 1e10, true},
    {1e-6, 3e10, 1.2e10, true},
    {1e-5, 1e13, 1e12, false},
}};
/// More cores than this get no more from memory.
constexpr double kMemoryCores = 8;
constexpr double kTransferLatency = 1e-5;
constexpr double kTransferRate = 1.5e10;

}  // namespace

double OverheadSeconds(Way way) { return kSpeeds[static_cast<std::size_t>(way)].overhead; }

double WorkSeconds(const Effort& effort, Way way) {
  static const double kCores = codegen::UsableCores();
  const Speed& speed = kSpeeds[static_cast<std::size_t>(way)];
  const double cores = speed.uses_cores ? kCores : 1;
  return std::max(effort.operations / (speed.operations * cores),
                  effort.bytes / (speed.bytes * std::min(cores, kMemoryCores)));
}

double TransferSeconds(std::int64_t bytes) {
  return bytes > 0 ? kTransferLatency + static_cast<double>(bytes) / kTransferRate : 0;
}

}  // namespace pbricks::runtime

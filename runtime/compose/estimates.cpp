#include "runtime/compose/estimates.hpp"

#include <algorithm>
#include <array>
#include <thread>

#include "runtime/kernel_cache.hpp"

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

double WorkSeconds(const Job& job, Way way) {
  static const double kCores = std::max(std::thread::hardware_concurrency(), 1U);
  const Speed& speed = kSpeeds[static_cast<std::size_t>(way)];
  const double cores = speed.uses_cores ? kCores : 1;
  std::int64_t bytes = 0;
  for (const Operand& operand : job.operands) {
    if (operand.IsData() && operand.bytes > 0) bytes += operand.info->element_size;
  }
  const double computing = job.kernel->GetUsage().cost / (speed.operations * cores);
  const double moving = static_cast<double>(bytes) / (speed.bytes * std::min(cores, kMemoryCores));
  return static_cast<double>(job.box.Size()) * std::max(computing, moving);
}

double TransferSeconds(std::int64_t bytes) {
  return bytes > 0 ? kTransferLatency + static_cast<double>(bytes) / kTransferRate : 0;
}

std::int64_t BorrowedBytes(const Job& job) {
  std::int64_t bytes = 0;
  for (const Operand& operand : job.operands) {
    if (operand.IsData() && operand.host != nullptr) bytes += operand.bytes;
  }
  return bytes;
}

}  // namespace pbricks::runtime

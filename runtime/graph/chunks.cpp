#include "runtime/graph/chunks.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/effort.hpp"
#include "runtime/job/footprints.hpp"
#include "runtime/job/pieces.hpp"

namespace pbricks::runtime {
namespace {

constexpr std::int64_t kFewestChunks = 3;
constexpr std::int64_t kMostChunks = 256;

bool MayRunInChunks(const Stage& stage) {
  const Job& job = stage.job;
  return !stage.is_auto && !job.script && stage.route.tier == Tier::kJit && stage.route.stops.size() == 1 &&
         job.settings.memory_limit == 0 && !job.settings.progress && !job.kernel->IsOrderSensitive() &&
         stage.box == job.Whole();
}

const Accelerator* DeviceOf(const Stage& stage) { return stage.route.stops.front().place->device; }

double SecondsOf(const Stage& stage, std::int64_t fed_bytes) {
  const Accelerator* device = DeviceOf(stage);
  const bool is_gpu = device != nullptr && device->Description().is_gpu;
  return WorkSeconds(EffortOf(stage.job, stage.box), is_gpu ? Way::kDevice : Way::kCpu) +
         TransferSeconds(fed_bytes + (device != nullptr ? BorrowedBytes(stage.job) : 0));
}

/// True if a chunk uses little more than its share of all that it would wait for or carry.
bool HasNarrowFootprints(const Stage& stage, std::int64_t elements) {
  const Job& job = stage.job;
  const Cut cut(job, stage.box, elements);
  const Reaches reaches = ReachFinder(job)(cut.Typical());
  const auto carried = [&](int parameter) { return Length(reaches[parameter].held) * cut.Count(); };
  std::int64_t borrowed = 0;
  for (int parameter = 0; parameter < std::ssize(reaches); ++parameter) {
    if (job.operands[parameter].host != nullptr) borrowed += carried(parameter);
  }
  if (DeviceOf(stage) != nullptr &&
      TransferSeconds(borrowed) > 2 * TransferSeconds(BorrowedBytes(job)) + kChunkSeconds) {
    return false;
  }
  return std::ranges::all_of(stage.ports, [&](const Port& port) {
    return carried(port.parameter) <= 2 * job.operands[port.parameter].bytes;
  });
}

/// In k chunks, two stages take the slower one's time, a k-th of the faster one's and k overheads.
/// That is least at the square root below.
std::int64_t ChunkBetween(const Stage& producer, const Stage& consumer, std::int64_t bytes) {
  const std::int64_t size = consumer.box.Size();
  if (!MayRunInChunks(producer) || !MayRunInChunks(consumer) || DeviceOf(producer) == DeviceOf(consumer))
    return size;
  const double faster = std::min(SecondsOf(producer, 0), SecondsOf(consumer, bytes));
  const auto count =
      static_cast<std::int64_t>(std::min<double>(std::sqrt(faster / kChunkSeconds), kMostChunks));
  if (count < kFewestChunks) return size;
  const std::int64_t elements = (size - 1) / count + 1;
  return HasNarrowFootprints(producer, elements) && HasNarrowFootprints(consumer, elements) ? elements : size;
}

}  // namespace

std::vector<std::int64_t> ChooseChunks(const Stages& stages) {
  const auto producers = FindProducers(stages);
  std::vector<std::int64_t> chunks;
  for (const Stage& consumer : stages) {
    chunks.push_back(consumer.box.Size());
    std::map<std::size_t, std::int64_t> fed;  // Bytes, by producer.
    for (const Port& port : consumer.ports) {
      if (!port.is_output) fed[producers.at(port.link)] += consumer.job.operands[port.parameter].bytes;
    }
    for (const auto& [producer, bytes] : fed) {
      if (bytes == 0) continue;
      const std::int64_t elements = ChunkBetween(stages[producer], consumer, bytes);
      chunks[producer] = std::min(chunks[producer], elements);
      chunks.back() = std::min(chunks.back(), elements);
    }
  }
  return chunks;
}

}  // namespace pbricks::runtime

#include "runtime/job/footprints.hpp"

#include <algorithm>
#include <deque>
#include <mutex>

#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/key.hpp"

namespace pbricks::runtime {
namespace {

/// True if the elements replace every byte from their first slot to their last, and look at none.
bool Overwrites(const Job& job, std::size_t index, const ir::Box& box) {
  const ir::ParameterUsage& usage = job.kernel->GetUsage().parameters[index];
  // A loop that faults must leave the bytes that it did not reach as they were.
  if (job.operands[index].captured != Captured::kNo && job.operands[index].storage) return false;
  return usage.always_written && usage.own_element && !usage.loads && !usage.atomics &&
         job.operands[index].extents.Size() == job.domain.Size() && job.IsConsecutive(box);
}

ByteRange OwnSlots(const Job& job, const Operand& operand, const ir::Box& box) {
  const std::int64_t begin = job.FlatIndex(box.begin) * operand.info->element_size - operand.origin;
  return {begin, begin + box.Size() * operand.info->element_size};
}

/// The footprints of a kernel whose elements touch only their own slots need no analysis.
std::vector<ir::Footprint> MapFootprints(const Job& job, const ir::Box& box) {
  std::vector<ir::Footprint> footprints(job.operands.size());
  for (std::size_t index = 0; index < footprints.size(); ++index) {
    const Operand& operand = job.operands[index];
    if (!operand.IsData()) continue;
    const ir::ParameterUsage& usage = job.kernel->GetUsage().parameters[index];
    const std::int64_t first = job.FlatIndex(box.begin);
    const auto byte_of = [&](std::int64_t flat) {
      return std::min(flat, operand.extents.Size()) * operand.info->element_size;
    };
    const ByteRange slots{byte_of(first), byte_of(first + box.Size())};
    if (usage.loads || usage.atomics) footprints[index].read = slots;
    if (usage.stores || usage.atomics) footprints[index].written = slots;
  }
  return footprints;
}

/// A loop of launches asks about the same few boxes at every step, and the analysis outlasts a small launch.
std::vector<ir::Footprint> RecallFootprints(const CachedKernel& kernel, const ir::Facts& facts,
                                            const ir::Box& box) {
  struct Entry {
    const CachedKernel* kernel;
    ir::Box box;
    ir::Facts facts;
    std::vector<ir::Footprint> footprints;
  };
  constexpr std::size_t kMostEntries = 64;
  static auto* const kRecent = new std::deque<Entry>;
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  for (const Entry& entry : *kRecent) {
    if (entry.kernel == &kernel && entry.box == box && entry.facts == facts) return entry.footprints;
  }
  lock.unlock();
  Entry entry{&kernel, box, facts, ir::FindFootprints(kernel.Ir(), facts, box)};
  lock.lock();
  if (kRecent->size() == kMostEntries) kRecent->pop_back();
  return kRecent->emplace_front(std::move(entry)).footprints;
}

void MergeTwins(const Job& job, Reaches& reaches) {
  for (std::size_t index = 0; index < reaches.size(); ++index) {
    if (job.operands[index].twin < 0) continue;
    Reach& twin = reaches[job.operands[index].twin];
    twin.held = Hull(twin.held, reaches[index].held);
    twin.needed = Hull(twin.needed, reaches[index].needed);
    reaches[index] = {};
  }
}

}  // namespace

Reaches WholeReaches(const Job& job, const ir::Box& box, bool trust_ir) {
  Reaches reaches(job.operands.size());
  for (std::size_t index = 0; index < reaches.size(); ++index) {
    const Operand& operand = job.operands[index];
    if (!operand.IsData()) continue;
    const ByteRange all{0, operand.bytes};
    const ir::ParameterUsage* usage = trust_ir ? &job.kernel->GetUsage().parameters[index] : nullptr;
    if (usage != nullptr ? usage->stores || usage->atomics : operand.IsWritable()) {
      const bool replaced = trust_ir && Overwrites(job, index, box) && OwnSlots(job, operand, box) == all;
      reaches[index] = {all, replaced ? ByteRange{} : all, all};
    } else if (usage == nullptr || usage->loads) {
      reaches[index] = {all, all, {}};
    }
  }
  MergeTwins(job, reaches);
  return reaches;
}

void AddTargets(const Job& job, Reaches& reaches) {
  for (std::size_t index = 0; index < reaches.size(); ++index) {
    const Operand& operand = job.operands[index];
    const ByteRange all{0, operand.bytes};
    if (operand.IsReduction() && operand.storage) reaches[index] = {all, all, all};
  }
}

ir::Facts FactsOf(const Job& job) {
  ir::Facts facts{.stack_limit = job.settings.recursion_depth};
  facts.shapes[ir::kDomain] = job.domain;
  for (int parameter = 0; parameter < std::ssize(job.operands); ++parameter) {
    const Operand& operand = job.operands[parameter];
    if (operand.kind < ir::ParameterKind::kConstant && !operand.IsReduction()) {
      facts.shapes[parameter] = operand.extents;
    }
  }
  for (const ir::HostValue& value : job.kernel->GetUsage().steering_values) {
    facts.values[value] = ReadValue(job, value);
  }
  return facts;
}

ReachFinder::ReachFinder(const Job& job) : job_(job), facts_(FactsOf(job)) {
  for (std::size_t index = 0; index < job.operands.size(); ++index)
    is_map_ =
        is_map_ && (!job.operands[index].IsData() || job.kernel->GetUsage().parameters[index].own_element);
}

Reaches ReachFinder::operator()(const ir::Box& box) const {
  const std::vector<ir::Footprint> footprints = is_map_ && job_.IsConsecutive(box)
                                                    ? MapFootprints(job_, box)
                                                    : RecallFootprints(*job_.kernel, facts_, box);
  Reaches reaches(job_.operands.size());
  for (std::size_t index = 0; index < reaches.size(); ++index) {
    const Operand& operand = job_.operands[index];
    if (!operand.IsData()) continue;
    const auto local = [&](ByteRange range) {
      return Intersection({range.begin - operand.origin, range.end - operand.origin}, {0, operand.bytes});
    };
    if (Overwrites(job_, index, box)) {
      reaches[index].held = reaches[index].written = OwnSlots(job_, operand, box);
    } else {
      const ByteRange written = local(footprints[index].written);
      const ByteRange held = Hull(local(footprints[index].read), written);
      reaches[index] = {held, held, written};
    }
  }
  MergeTwins(job_, reaches);
  return reaches;
}

bool Collide(std::span<const Reaches> parts, std::size_t operand) {
  std::vector<Reach> used;
  for (const Reaches& part : parts) {
    if (!part[operand].held.Empty()) used.push_back(part[operand]);
  }
  std::ranges::sort(used, {}, [](const Reach& reach) { return reach.held.begin; });
  std::int64_t held_end = 0;
  std::int64_t written_end = 0;
  for (const Reach& reach : used) {
    if (reach.held.begin < written_end || (!reach.written.Empty() && reach.written.begin < held_end))
      return true;
    held_end = std::max(held_end, reach.held.end);
    written_end = std::max(written_end, reach.written.end);
  }
  return false;
}

}  // namespace pbricks::runtime

// The library's side of ForEach and Resident.
#include <atomic>

#include "pbricks/for_each.hpp"
#include "pbricks/resident.hpp"
#include "runtime/api/convert.hpp"
#include "runtime/graph/bind.hpp"
#include "runtime/graph/launch.hpp"
#include "runtime/memory/readable.hpp"
#include "runtime/order/handles.hpp"
#include "runtime/order/residents.hpp"
#include "runtime/order/touches.hpp"

namespace pbricks::detail {

using runtime::AtBoundary;
using runtime::Residents;

class Residency {
 public:
  std::vector<runtime::ResidentRange> ranges;
};

namespace {

/// Loops may nest, and run on several threads.
constinit std::atomic<int> running_loops = 0;

/// Scrambles the resident ranges after the last loop, if that ran on `seq`.
class RunningLoop {
 public:
  explicit RunningLoop(bool is_seq) : is_seq_(is_seq) { ++running_loops; }
  RunningLoop(const RunningLoop&) = delete;
  RunningLoop& operator=(const RunningLoop&) = delete;
  ~RunningLoop() {
    if (--running_loops == 0 && is_seq_) Residents::Scramble();
  }

 private:
  bool is_seq_;
};

void CheckIndices(const runtime::Job& job, const LoopStart& start, std::span<const IndexLimits> limits) {
  const ir::Location location = job.GetLocation();
  const auto rank = static_cast<int>(limits.size());
  if (job.domain.rank != rank) {
    throw ArgumentError(runtime::Prefix(location) + "the loop's domain has " +
                        std::to_string(job.domain.rank) + (job.domain.rank == 1 ? " axis" : " axes") +
                        ", so its body must take that many indices, not " + std::to_string(rank));
  }
  for (int axis = 0; axis < rank && job.domain.Size() > 0; ++axis) {
    const std::int64_t last = start.at[axis] + (job.domain.lengths[rank - 1 - axis] - 1);
    if (start.at[axis] >= limits[axis].lowest && last <= limits[axis].highest) continue;
    throw ArgumentError(runtime::Prefix(location) + "index " + std::to_string(axis + 1) +
                        " of the loop runs from " + std::to_string(start.at[axis]) + " to " +
                        std::to_string(last) + ", which its type cannot hold; take it as std::int64_t");
  }
}

}  // namespace

void abi2::RunLoop(const BrickInfo& info, const Argument* arguments, const IndexLimits* limits, int rank,
                   PlainReport* report) {
  AtBoundary([&] {
    runtime::Brick brick = runtime::BrickOf(info);
    if (brick.selection->Name() == "auto") {
      brick.kind = runtime::Brick::Kind::kAuto;
      brick.settings.check_races = false;
    }
    runtime::Stages stages = Bind(brick, arguments);
    CheckIndices(stages[0].job, *static_cast<const LoopStart*>(arguments[1].data), std::span(limits, rank));
    const RunningLoop running(brick.selection->GetTier() == runtime::Tier::kSeq);
    runtime::Planned launch = Plan(std::move(stages));
    std::optional<runtime::WideTouches> wide;
    if (launch.stages[0].route.tier != runtime::Tier::kJit) wide.emplace();
    Deliver(Run(std::move(launch)), report);
  });
}

Residency* abi2::BeginResidency(const ResidentRange* ranges, std::size_t count) {
  return AtBoundary([&] {
    auto residency = std::make_unique<Residency>();
    for (const ResidentRange& range : std::span(ranges, count)) {
      if (range.bytes == 0) continue;
      if (range.data == nullptr) throw ArgumentError("a Resident range is a null pointer");
      const std::int64_t begin = runtime::AddressOf(range.data);
      residency->ranges.push_back(
          {{begin, begin + static_cast<std::int64_t>(range.bytes)}, range.may_scramble});
    }
    if (residency->ranges.empty()) return static_cast<Residency*>(nullptr);
    Residents::Add(residency->ranges);
    return residency.release();
  });
}

void abi2::VisitResidency(Residency* residency, bool for_writing) {
  if (residency == nullptr) return;
  AtBoundary([&] {
    Residents::Unscramble();
    runtime::Counters ignored;
    for (const runtime::ResidentRange& range : residency->ranges)
      BringHome(*range.storage, range.storage->All(), for_writing, ignored);
  });
}

void abi2::EndResidency(Residency* residency) noexcept {
  if (residency == nullptr) return;
  const std::unique_ptr<Residency> last(residency);
  runtime::Counters ignored;
  for (const runtime::ResidentRange& range : last->ranges) {
    try {
      // No device may keep a claim on memory that the program is about to free.
      BringHome(*range.storage, range.storage->All(), true, ignored);
    } catch (const std::exception& error) {
      Log(runtime::LogLevel::kWarn,
          std::string("a Resident range has lost its last values: ") + error.what());
    }
  }
  Residents::Remove(last->ranges);
}

void abi2::RefuseUse(const char* problem, const char* file, int line) {
  throw ArgumentError(runtime::Prefix({file, line}) + (line != 0 ? "the program " : "") + problem);
}

void abi2::RefuseIndex(std::int64_t index, std::int64_t limit, const char* container, const char* file,
                       int line) {
  throw ArgumentError(runtime::Prefix({file, line}) + "index " + std::to_string(index) + " is outside " +
                      container + ", whose indices end before " + std::to_string(limit));
}

}  // namespace pbricks::detail

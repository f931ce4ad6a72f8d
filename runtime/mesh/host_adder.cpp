#include "runtime/mesh/host_adder.hpp"

#include <algorithm>
#include <array>

#include "ir/passes/collect.hpp"
#include "pbricks/errors.hpp"
#include "runtime/host/cores.hpp"
#include "runtime/host/cpu.hpp"
#include "runtime/mesh/kernels.hpp"
#include "runtime/support/floating_point.hpp"

namespace pbricks::runtime {
namespace {

/// A few microseconds of adding, since other cores wrote the slots and the targets.
constexpr std::int64_t kSlotsOfTask = 2048;

}  // namespace

HostAdder::HostAdder(const Job& job, const Mapping& increment, Tier tier, Counters& counters)
    : job_(job), increment_(increment), is_sequential_(tier == Tier::kSeq) {
  if (tier != Tier::kJit) return;
  adding_ = AddInOrderJob(job, increment);
  adding_.settings.allow_fallback = false;
  code_ = ChooseRoute(adding_, adding_.Whole(), Selection::Cpu(), counters).stops.front().choice.code;
}

void HostAdder::Add(std::byte* data, std::byte* shared, const std::byte* slots,
                    std::span<const int> places) const {
  const auto blame = [&](const std::string& what) {
    return KernelError(Prefix(job_.GetLocation()) + "the += of " + job_.Describe(increment_.parameter) +
                           " failed while adding the slots to their targets" + what,
                       0);
  };
  if (code_ != nullptr) {
    std::array<std::int64_t, 2> range{0, std::ssize(places)};
    const auto erase = [](const void* address) {
      return static_cast<std::byte*>(const_cast<void*>(address));
    };
    const std::array memory{data, erase(slots), erase(places.data()), shared, erase(range.data())};
    Outcome outcome;
    CpuRunner(adding_, *code_, memory).Run(adding_.Whole(), outcome);
    if (outcome.HasFault()) throw blame("");
    return;
  }
  try {
    const DefaultFloatingPoint environment(DefaultFloatingPoint::Traps::kKeep);
    increment_.adder->native(data, shared, slots, places.data(), std::ssize(places));
  } catch (const std::exception& error) {
    throw blame(std::string(": ") + error.what());
  } catch (...) {
    throw blame("");
  }
}

void HostAdder::AddSorted(std::byte* data, const std::byte* slots, std::span<const int> targets) const {
  if (is_sequential_ || targets.empty()) return Add(data, nullptr, slots, targets);
  const std::int64_t size = job_.operands[increment_.parameter].info->element_size;
  // A task begins with the first slot of a target, so no two tasks meet.
  const auto begin_of = [&](std::int64_t task) -> std::int64_t {
    if (task * kSlotsOfTask >= std::ssize(targets)) return std::ssize(targets);
    return std::ranges::lower_bound(targets, targets[task * kSlotsOfTask]) - targets.begin();
  };
  OnAllCores((std::ssize(targets) - 1) / kSlotsOfTask + 1, true, [&](std::int64_t first, std::int64_t last) {
    const std::int64_t begin = begin_of(first);
    Add(data, nullptr, slots + begin * size, targets.subspan(begin, begin_of(last) - begin));
  });
}

}  // namespace pbricks::runtime

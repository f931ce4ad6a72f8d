#include "runtime/host/races.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/host/native_fault.hpp"

namespace pbricks::detail {
namespace {

constexpr const char* kSeparate = "use atomics, or give each element its own slot";

bool IsWatched(const runtime::Operand& operand) {
  return (operand.kind == ir::ParameterKind::kScatter && !operand.mapped) ||
         operand.kind == ir::ParameterKind::kGroupArray;
}

constinit thread_local RaceDetector* of_thread = nullptr;

}  // namespace

RaceDetector::Scope::Scope(RaceDetector* races) : outer_(std::exchange(of_thread, races)) {}
RaceDetector::Scope::~Scope() { of_thread = outer_; }
RaceDetector* RaceDetector::OfThread() { return of_thread; }

RaceDetector::RaceDetector(const runtime::Job& job, std::span<std::byte* const> memory)
    : job_(job), memory_(memory.begin(), memory.end()) {
  for (const runtime::Operand& operand : job.operands) {
    slots_.emplace_back(IsWatched(operand) ? operand.extents.Size() * std::int64_t{sizeof(Slot)} : 0);
  }
}

bool RaceDetector::IsNeeded(const runtime::Job& job) {
  return job.settings.check_races && std::ranges::any_of(job.operands, IsWatched);
}

RaceDetector::Slot& RaceDetector::SlotAt(int parameter, std::int64_t flat) const {
  return reinterpret_cast<Slot*>(slots_[parameter].Data())[flat];
}

std::span<const std::byte> RaceDetector::BytesAt(int parameter, std::int64_t flat) const {
  const std::int64_t size = job_.operands[parameter].info->element_size;
  return {memory_[parameter] + flat * size, static_cast<std::size_t>(size)};
}

void RaceDetector::Touch(int parameter, std::int64_t flat, Access access, const char* file, int line) {
  Slot& slot = SlotAt(parameter, flat);
  if (access == Access::kPlain) slot.plain_now = 1;
  if (slot.touched_now) return;
  slot.touched_now = 1;
  touched_.push_back({parameter, flat, file, line});
  const std::span<const std::byte> bytes = BytesAt(parameter, flat);
  before_.insert(before_.end(), bytes.begin(), bytes.end());
}

void RaceDetector::NoteAtomic(const std::byte* address) {
  for (int parameter = 0; parameter < std::ssize(memory_); ++parameter) {
    const runtime::Operand& operand = job_.operands[parameter];
    if (!IsWatched(operand)) continue;
    const std::uintptr_t offset =
        reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(memory_[parameter]);
    const std::uintptr_t flat = offset / operand.info->element_size;
    if (std::cmp_less(flat, operand.extents.Size()))
      SlotAt(parameter, static_cast<std::int64_t>(flat)).plain_now = 0;
  }
}

template <class Judge>
void RaceDetector::Settle(const Judge& judge) {
  const std::byte* before = before_.data();
  for (const Touched& touched : touched_) {
    const std::span<const std::byte> bytes = BytesAt(touched.parameter, touched.flat);
    const bool changed = std::memcmp(before, bytes.data(), bytes.size()) != 0;
    before += bytes.size();
    Slot& slot = SlotAt(touched.parameter, touched.flat);
    judge(touched, slot, changed);
    slot.touched_now = slot.plain_now = 0;
  }
  touched_.clear();
  before_.clear();
}

bool RaceDetector::Conflicts(const Slot& earlier, bool plain, bool changed) {
  return earlier.witness != 0 && (earlier.changed || changed) && (earlier.plain || plain);
}

void RaceDetector::Add(Slot& slot, std::uint64_t witness, bool plain, bool changed) {
  if (slot.witness == 0 || (plain && !slot.plain) || (changed && !slot.changed)) slot.witness = witness;
  slot.plain = slot.plain || plain;
  slot.changed = slot.changed || changed;
}

void RaceDetector::EndElement(std::int64_t index) {
  Settle([&](const Touched& touched, Slot& slot, bool changed) {
    if (Conflicts(slot, slot.plain_now, changed)) Counters(touched, slot, changed, kSeparate);
    Add(slot, index + 1, slot.plain_now, changed);
  });
}

RaceDetector::Visit& RaceDetector::VisitOf(const Touched& touched, Slot& slot) {
  if (!slot.visited) {
    visits_.push_back(
        {touched.parameter, touched.flat, {slot.witness, slot.plain, slot.changed, 0, 0, 0}, {}, {}, -1, {}});
    slot.witness = visits_.size();
    slot.visited = 1;
  }
  return visits_[slot.witness - 1];
}

void RaceDetector::EndTurn(std::int64_t index) {
  Settle([&](const Touched& touched, Slot& slot, bool changed) {
    const bool plain = slot.plain_now;
    Visit& visit = VisitOf(touched, slot);
    if (Conflicts(visit.earlier_groups, plain, changed))
      Counters(touched, visit.earlier_groups, changed, kSeparate);
    if (std::exchange(visit.barriers, barriers_) != barriers_) {
      visit.since_barrier = {};
      visit.items = {index, -1};
    }
    // An item has several turns if it exchanges values with its sub-group.
    const std::int64_t other = visit.items[visit.items[0] == index ? 1 : 0];
    if (other >= 0 && Conflicts(visit.since_barrier, plain, changed)) {
      if (std::cmp_equal(std::uint64_t{visit.since_barrier.witness}, index + 1))
        visit.since_barrier.witness = other + 1;
      Counters(touched, visit.since_barrier, changed, "put a barrier between them, or use atomics");
    }
    if (visit.items[0] != index) visit.items[1] = index;
    Add(visit.since_barrier, index + 1, plain, changed);
    Add(visit.group, index + 1, plain, changed);
  });
}

void RaceDetector::EndGroup() {
  for (const Visit& visit : visits_) {
    Slot& slot = SlotAt(visit.parameter, visit.flat);
    slot = visit.earlier_groups;
    if (job_.operands[visit.parameter].kind == ir::ParameterKind::kScatter)
      Add(slot, visit.group.witness, visit.group.plain, visit.group.changed);
  }
  visits_.clear();
}

void RaceDetector::Counters(const Touched& touched, const Slot& slot, bool changed,
                            const char* remedy) const {
  const auto verb = [](bool changes) { return std::string(changes ? "changed" : "used"); };
  runtime::ThrowDeed({touched.file, touched.line},
                     verb(changed) + " slot " + std::to_string(touched.flat) + " of " +
                         job_.Describe(touched.parameter) + ", which element " +
                         std::to_string(static_cast<std::int64_t>(slot.witness) - 1) + ' ' +
                         verb(slot.changed) + ": a race; " + remedy);
}

void NoteAccess(RaceDetector* races, int parameter, std::int64_t flat, Access access, const char* file,
                int line) {
  races->Touch(parameter, flat, access, file, line);
}

}  // namespace pbricks::detail

#include "runtime/execute/races.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/execute/native_fault.hpp"

namespace pbricks::detail {

RaceDetector::RaceDetector(const runtime::Job& job, std::span<std::byte* const> memory)
    : job_(job), memory_(memory) {
  for (const runtime::Operand& operand : job.operands) {
    const bool watched = operand.kind == ir::ParameterKind::kScatter;
    slots_.emplace_back(watched ? operand.extents.Size() * std::int64_t{sizeof(Slot)} : 0);
  }
}

bool RaceDetector::IsNeeded(const runtime::Job& job) {
  return job.options->check_races &&
         std::ranges::count(job.operands, ir::ParameterKind::kScatter, &runtime::Operand::kind) > 0;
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

void RaceDetector::EndElement(std::int64_t index) {
  const std::byte* before = before_.data();
  for (const Touched& touched : touched_) {
    const std::span<const std::byte> bytes = BytesAt(touched.parameter, touched.flat);
    const bool changed = std::memcmp(before, bytes.data(), bytes.size()) != 0;
    before += bytes.size();
    Slot& slot = SlotAt(touched.parameter, touched.flat);
    if (slot.witness != 0 && (slot.changed || changed) && (slot.plain || slot.plain_now)) {
      Report(touched, slot, changed);
    }
    if (slot.witness == 0 || (slot.plain_now && !slot.plain) || (changed && !slot.changed))
      slot.witness = index + 1;
    slot = {slot.witness, slot.plain || slot.plain_now, slot.changed || changed, 0, 0};
  }
  touched_.clear();
  before_.clear();
}

void RaceDetector::Report(const Touched& touched, const Slot& slot, bool changed) const {
  const auto verb = [](bool changes) { return std::string(changes ? "changed" : "used"); };
  runtime::ThrowDeed({touched.file, touched.line},
                     verb(changed) + " slot " + std::to_string(touched.flat) + " of " +
                         job_.Describe(touched.parameter) + ", which element " +
                         std::to_string(static_cast<std::int64_t>(slot.witness) - 1) + ' ' +
                         verb(slot.changed) + ": a race; use atomics, or give each element its own slot");
}

void NoteAccess(RaceDetector* races, int parameter, std::int64_t flat, Access access, const char* file,
                int line) {
  races->Touch(parameter, flat, access, file, line);
}

}  // namespace pbricks::detail

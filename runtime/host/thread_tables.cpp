// Privatisation, as in OpenMP's array reductions. A copy starts as the operator's identity, and is made when
// its thread first takes work. Afterwards each core joins one stretch of all the copies, so that needs no
// lock either.
#include "runtime/host/thread_tables.hpp"

#include <algorithm>

#include "ir/builder.hpp"
#include "runtime/host/cores.hpp"
#include "runtime/job/updates.hpp"

namespace pbricks::runtime {
namespace {

/// Filling and joining a slot of a copy costs about as much as the lock on this many updates ("deposit").
constexpr double kUpdatesPerSlot = 0.5;
constexpr std::int64_t kMostBytesOfCopies = std::int64_t{1} << 30;
/// It stays in the first-level cache while the copies pass by.
constexpr std::int64_t kStretchBytes = 16 << 10;

}  // namespace

std::vector<codegen::Tally> ThreadTables::Choose(const Job& job, const codegen::Program& program,
                                                 std::int64_t elements, int threads) {
  std::vector<codegen::Tally> chosen;
  std::int64_t room = kMostBytesOfCopies / (threads - 1);
  for (const codegen::Tally& tally : program.tallies) {
    const std::int64_t bytes = job.operands[tally.parameter].bytes;
    const std::int64_t slots = bytes / ir::ByteWidth(tally.update.type);
    const bool pays = tally.per_element * static_cast<double>(elements) >=
                      kUpdatesPerSlot * (threads - 1) * static_cast<double>(slots);
    if (bytes == 0 || bytes > room || !pays || job.operands[tally.parameter].captured > Captured::kExact)
      continue;
    room -= bytes;
    chosen.push_back(tally);
  }
  return chosen;
}

ThreadTables::ThreadTables(const Job& job, const codegen::Program& program,
                           std::vector<codegen::Tally> tallies, std::span<const std::uint64_t> arguments)
    : job_(job), program_(program), tallies_(std::move(tallies)), arguments_(arguments) {
  const auto is_public = [&](const codegen::Tally& tally) {
    return job.operands[tally.parameter].IsPublic();
  };
  if (std::ranges::any_of(tallies_, is_public)) owner_ = {};
}

const std::uint64_t* ThreadTables::Arguments() {
  if (std::this_thread::get_id() == owner_) return arguments_.data();
  Copies& own = copies_.local();
  if (!own.arguments.empty()) return own.arguments.data();
  Copies made{{}, {arguments_.begin(), arguments_.end()}};
  for (const codegen::Tally& tally : tallies_) {
    const Operand& operand = job_.operands[tally.parameter];
    std::byte* table = made.tables.emplace_back(HostBlock::Spare(operand.bytes)).Data();
    const ir::Bits identity = ir::Identity(tally.update.combiner, tally.update.type);
    RepeatBytes(table, operand.bytes, reinterpret_cast<const std::byte*>(&identity),
                ir::ByteWidth(tally.update.type));
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      if (program_.arguments[i].kind == codegen::Argument::Kind::kStream &&
          program_.arguments[i].index == tally.parameter)
        made.arguments[i] = reinterpret_cast<std::uintptr_t>(table) - operand.origin;
    }
  }
  own = std::move(made);
  return own.arguments.data();
}

void ThreadTables::Merge(std::span<std::byte* const> memory) {
  for (std::size_t index = 0; index < tallies_.size() && !copies_.empty(); ++index) {
    const Operand& operand = job_.operands[tallies_[index].parameter];
    std::byte* const stream = memory[tallies_[index].parameter] + operand.origin;
    OnAllCores((operand.bytes - 1) / kStretchBytes + 1, true, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t at = begin * kStretchBytes; at < end * kStretchBytes; at += kStretchBytes) {
        const std::int64_t bytes = std::min(kStretchBytes, operand.bytes - at);
        // What others may update takes a lock, but only once for each slot.
        std::byte* const sum = (operand.IsPublic() ? copies_.begin()->tables[index].Data() : stream) + at;
        for (const Copies& copies : copies_) {
          const std::byte* const copy = copies.tables[index].Data() + at;
          if (copy != sum) JoinUpdates(tallies_[index].update, sum, copy, bytes);
        }
        if (operand.IsPublic()) JoinUpdates(tallies_[index].update, stream + at, sum, bytes, true);
      }
    });
  }
}

}  // namespace pbricks::runtime

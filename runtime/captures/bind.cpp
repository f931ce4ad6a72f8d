// Turns the blocks of memory that a kernel has captured into ordinary operands. Blocks that share a byte
// which one of them writes form a group, and a block of unknown extent may share any byte. Nearly always each
// group is a single block that starts at its pointer, and the stored kernel runs as it is. Otherwise a
// variant runs, in which each such group is one new parameter; see arrangement.cpp.
#include "runtime/captures/bind.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "runtime/captures/blocks.hpp"
#include "runtime/captures/nested.hpp"
#include "runtime/job/array_sizes.hpp"
#include "runtime/job/host_memory.hpp"
#include "runtime/job/overlaps.hpp"
#include "runtime/support/process.hpp"

namespace pbricks::runtime {
namespace {

/// The length that memory of unknown extent claims: too much to copy, and few enough for 32-bit indices.
constexpr std::int64_t kManyElements = 1 << 26;

const detail::ParameterInfo* InfoFor(std::int64_t element_size) {
  static constinit InternTable<detail::ParameterInfo, 16> infos;
  return &infos.Get(
      element_size, [&](const detail::ParameterInfo& known) { return known.element_size == element_size; },
      detail::ParameterInfo{detail::ParameterKind::kGather, element_size, kWidestAlignment,
                            "[P = captured memory]"});
}

Operand HiddenOperand(const ir::Parameter& parameter) {
  return {.kind = parameter.kind,
          .info = InfoFor(parameter.element_size),
          .extents = {{0, 1, 1}},
          .captured = Captured::kExact};
}

class CaptureBinder {
 public:
  CaptureBinder(CapturePlan& plan, Job& job, const Circumstances& launch, const Residents& residents,
                Counters& counters)
      : plan_(plan),
        kernel_(plan.GetKernel().Ir()),
        job_(job),
        launch_(launch),
        residents_(residents),
        counters_(counters),
        may_travel_(launch.is_auto || std::ranges::any_of(launch.selection->Places(), &Place::device)) {}

  /// False if the launch cannot keep its promises in compiled code.
  bool Run() {
    Blocks found = FindBlocks(plan_, job_, launch_, residents_, may_travel_, counters_);
    if (found.has_other_type) return false;
    blocks_ = std::move(found.blocks);
    arrangement_.missing = std::move(found.missing);
    // A block without an object may still hold pointers, as the closure does for an array captured by value.
    if (plan_.GetMemory()) AddMemory();
    const auto unused = std::ranges::remove(blocks_, -1, &Block::object);
    blocks_.erase(unused.begin(), unused.end());
    if (!SuitsCompany()) return false;
    const auto unbounded = std::ranges::find_if(blocks_, &Block::IsUnbounded);
    if (unbounded != blocks_.end()) {
      job_.device_obstacle = &unbounded->shared->obstacle;
      may_travel_ = false;
      residents_.BringAllHome(std::ranges::any_of(blocks_, &Block::Writes), counters_);
    } else {
      FindResidents();
    }
    FormGroups();
    for (int group = 0; group < std::ssize(blocks_); ++group) {
      if (blocks_[group].group == group) BindGroup(group);
    }
    if (MayBeSeenChanging()) return false;
    Finish();
    return true;
  }

 private:
  using Members = codegen::SmallVector<Block*, 4>;

  /// The pointers that differ between elements. Only a device needs to know where they lead.
  void AddMemory() {
    Block memory{plan_.GetMemory()->object, &*plan_.GetMemory(), 0, {}, Captured::kUnbounded};
    const auto shared = [&](const ir::Capture& capture) -> std::optional<Pointee> {
      const auto block = std::ranges::find_if(blocks_, [&](const Block& one) {
        return one.shared != nullptr && one.shared->capture == &capture;
      });
      if (block == blocks_.end()) return std::nullopt;
      return block->IsUnbounded() ? std::nullopt : std::optional(Pointee{block->start, block->addresses});
    };
    // Packing takes longer than nearly any loop over the same data, so `auto` leaves it on the host.
    if (may_travel_ && !launch_.is_auto && !launch_.has_company &&
        std::ranges::none_of(blocks_, &Block::IsUnbounded)) {
      if (auto nested = FindNestedMemory(kernel_, shared, residents_, counters_)) {
        nested_ = std::move(*nested);
        memory.certainty = Captured::kPacked;
      }
    }
    blocks_.push_back(std::move(memory));
  }

  bool SuitsCompany() const {
    if (!launch_.has_company) return true;
    return std::ranges::none_of(blocks_, &Block::IsUnbounded) &&
           (!launch_.has_reducing_company || plan_.HasConstantSpreads());
  }

  void FindResidents() {
    if (residents_.IsEmpty() || (!may_travel_ && Residents::AreAllHome())) return;
    for (Block& block : blocks_) {
      const ResidentRange* resident = block.is_stream ? nullptr : residents_.Find(block.addresses);
      if (resident == nullptr) continue;
      block.storage = resident->storage;
      used_.emplace_back(&block, block.addresses);
      block.addresses = resident->addresses;
    }
  }

  bool MayOverlap(const Block& one, const Block& other) const {
    if (one.IsUnbounded() && other.shared != nullptr && other.shared->is_fixed_table && !launch_.is_rehearsal)
      return false;
    if (one.IsUnbounded() || other.IsUnbounded()) return !one.is_stream && !other.is_stream;
    if (other.certainty == Captured::kPacked) return MayOverlap(other, one);
    if (one.certainty != Captured::kPacked) return Overlap(one.addresses, other.addresses);
    return std::ranges::any_of(nested_, [&](ByteRange range) { return Overlap(range, other.addresses); });
  }

  /// A group's number is the position of its first block.
  void FormGroups() {
    for (int index = 0; index < std::ssize(blocks_); ++index) blocks_[index].group = index;
    for (const Block& writer : blocks_) {
      if (!writer.Writes()) continue;
      for (const Block& other : blocks_) {
        if (other.group == writer.group || !MayOverlap(writer, other)) continue;
        const auto [kept, dropped] = std::ranges::minmax({writer.group, other.group});
        for (Block& block : blocks_) block.group = block.group == dropped ? kept : block.group;
      }
    }
  }

  void BindGroup(int group) {
    Members members;
    for (Block& block : blocks_) {
      if (block.group == group) members.push_back(&block);
    }
    Block whole = *members[0];
    // A value that turns out not to be written stays a value.
    if (members.size() == 1 && whole.shared == nullptr) return;
    bool writes = false;
    for (const Block* member : members) {
      writes = writes || member->Writes();
      whole.addresses = Hull(whole.addresses, member->addresses);
      whole.certainty = std::max(
          {whole.certainty, member->certainty, members.size() > 1 ? Captured::kHull : Captured::kExact});
      if (member->storage != whole.storage) whole.storage = nullptr;
    }
    if (!whole.storage) BringHome(members, whole, writes);
    if (whole.storage && !whole.is_stream && may_travel_) Residents::NoteDeparture();
    if (members.size() == 1 && StartsAtItsPointer(*members[0])) {
      Fill(job_.operands[whole.shared->capture->parameter], whole);
    } else {
      AddGroup(members, whole, writes);
    }
  }

  void BringHome(const Members& members, const Block& whole, bool writes) {
    for (const Block* member : members) {
      if (member->is_stream) runtime::BringHome(*member->storage, member->storage->All(), writes, counters_);
      residents_.BringHome(member->addresses, writes, counters_);
    }
    if (whole.certainty != Captured::kPacked) return;
    for (const ByteRange range : nested_) residents_.BringHome(range, writes, counters_);
  }

  bool StartsAtItsPointer(const Block& block) const {
    if (block.certainty == Captured::kPacked || (block.is_presumed && may_travel_)) return false;
    if (!may_travel_ && !block.storage) return block.addresses.begin >= block.start || block.IsUnbounded();
    const auto used = std::ranges::find(used_, &block, &std::pair<const Block*, ByteRange>::first);
    const std::int64_t lowest = used != used_.end() ? used->second.begin : block.addresses.begin;
    return (block.addresses.Empty() || lowest >= block.start) &&
           block.start % kernel_.objects[block.object].alignment == 0;
  }

  /// Gives an operand the block's memory, with byte 0 at its start.
  void Fill(Operand& operand, const Block& block) const {
    const std::int64_t size = operand.info->element_size;
    operand.captured = block.certainty;
    if (block.IsUnbounded()) {
      operand.host = PointerTo(block.start);
      operand.bytes = block.start != 0 ? 1 : 0;
      operand.extents.lengths[0] = kManyElements;
      return;
    }
    if (block.addresses.Empty()) return;
    operand.storage = block.storage;
    operand.origin = block.addresses.begin - block.start;
    if (!block.storage) {
      operand.origin &= -kWidestAlignment;
      operand.host = PointerTo(block.start + operand.origin);
    }
    operand.bytes = block.addresses.end - block.start - operand.origin;
    // A container has its shape already.
    if (operand.extents.Size() == 0)
      operand.extents.lengths[0] = (operand.origin + operand.bytes + size - 1) / size;
  }

  void AddGroup(const Members& members, Block whole, bool writes) {
    const bool is_by_address = whole.certainty >= Captured::kUnbounded;
    whole.start = is_by_address   ? 0
                  : whole.storage ? whole.addresses.begin
                                  : whole.addresses.begin & -kWidestAlignment;
    Arrangement::Group group{writes, whole.certainty == Captured::kPacked, 0};
    for (const Block* member : members) {
      arrangement_.members.push_back(
          {member->object, static_cast<int>(arrangement_.groups.size()), member->is_presumed && may_travel_});
      shifts_.push_back(member->start - whole.start);
      if (member->shared != nullptr)
        group.element_size =
            std::gcd(group.element_size, kernel_.parameters[member->shared->capture->parameter].element_size);
      if (group.is_packed) nested_.push_back(member->addresses);
    }
    if (!is_by_address) group.element_size = std::gcd(group.element_size, whole.addresses.end - whole.start);
    arrangement_.groups.push_back(group);
    Operand& operand = added_.emplace_back(HiddenOperand(
        {writes ? ir::ParameterKind::kScatter : ir::ParameterKind::kGather, group.element_size}));
    if (!group.is_packed) return Fill(operand, whole);
    const auto segments = std::make_shared<const std::vector<Segment>>(Pack(std::move(nested_)));
    operand.captured = Captured::kPacked;
    operand.segments = segments;
    operand.bytes = operand.extents.lengths[0] =
        std::max<std::int64_t>(segments->back().offset + segments->back().bytes, 1);
    Operand& table = added_.emplace_back(HiddenOperand({ir::ParameterKind::kGather, sizeof(Segment)}));
    const std::int64_t start = AddressOf(segments->data());
    Fill(table, {.start = start,
                 .addresses = {start, start + std::ssize(*segments) * std::int64_t{sizeof(Segment)}}});
  }

  /// A brick may also be given captured memory as an argument to write, and then reads it as it changes.
  bool MayBeSeenChanging() {
    const auto count = job_.native->parameter_count;
    for (int writer = 0; writer < count; ++writer) {
      const Operand& written = job_.operands[writer];
      if (!written.IsWritable()) continue;
      if (std::ranges::any_of(added_, [&](const Operand& group) { return ShareBytes(group, written); }))
        return true;
      for (int reader = count; reader < std::ssize(job_.operands); ++reader) {
        Operand& operand = job_.operands[reader];
        if (!ShareBytes(operand, written)) continue;
        if (!MayWorkInPlace(job_, reader, writer)) return true;
        operand.overlaps = true;
        operand.twin = writer;
      }
    }
    const auto is_written = [](const Operand& operand) {
      return operand.IsWritable() && operand.host != nullptr;
    };
    const auto is_read_late = [&](const Block& block) {
      return block.certainty >= Captured::kUnbounded &&
             plan_.GetKernel().GetUsage().parameters[block.shared->capture->parameter].loads_after_write;
    };
    return std::any_of(job_.operands.begin(), job_.operands.begin() + count, is_written) &&
           std::ranges::any_of(blocks_, is_read_late);
  }

  void Finish() {
    if (arrangement_ == Arrangement{}) return;
    arrangement_.is_rehearsal = launch_.is_rehearsal;
    job_.kernel = &plan_.Arranged(arrangement_);
    const auto bytes = std::as_bytes(std::span(shifts_));
    job_.operands.push_back(
        {.stand_in = std::make_shared<const StandIn>(StandIn{{}, {bytes.begin(), bytes.end()}})});
    std::ranges::move(added_, std::back_inserter(job_.operands));
  }

  CapturePlan& plan_;
  const ir::Kernel& kernel_;
  Job& job_;
  const Circumstances& launch_;
  const Residents& residents_;
  Counters& counters_;
  /// The job may run on a device.
  bool may_travel_;
  codegen::SmallVector<Block, 8> blocks_;
  /// What some blocks touch of their resident ranges.
  codegen::SmallVector<std::pair<const Block*, ByteRange>, 8> used_;
  std::vector<ByteRange> nested_;

  Arrangement arrangement_;
  std::vector<std::int64_t> shifts_;
  std::vector<Operand> added_;
};

/// False, leaving the job as it was, if it must run its native code.
bool TryCompiled(Job& job, const Circumstances& launch, const Residents& residents, Counters& counters) {
  CapturePlan& plan = CapturePlan::Of(*job.deferred.kernel);
  const std::size_t count = job.operands.size();
  job.kernel = &plan.GetKernel();
  const void* const* global = job.deferred.globals;
  for (const ir::Parameter& parameter : std::span(job.kernel->Ir().parameters).subspan(count)) {
    if (parameter.kind <= ir::ParameterKind::kScatter) {
      job.operands.push_back(HiddenOperand(parameter));
    } else {
      const void* value = parameter.kind == ir::ParameterKind::kClosure ? job.closure : *global++;
      job.operands.push_back({.kind = parameter.kind, .value = static_cast<const std::byte*>(value)});
    }
  }
  if (launch.box.Size() == 0) {
    LocateHostObjects(job);
    return true;
  }
  if (CaptureBinder(plan, job, launch, residents, counters).Run()) {
    SizeArrays(job);
    return true;
  }
  job.kernel = &plan.HostOnly();
  job.device_obstacle = nullptr;
  job.operands.resize(count);
  return false;
}

}  // namespace

void DeferCaptures(Job& job, const detail::StoredKernel& stored) {
  if (job.kernel->Ir().captures.empty()) return;
  job.deferred = {job.kernel, stored.globals};
  job.kernel = &CapturePlan::Of(*job.kernel).HostOnly();
}

void BindCaptures(Job& job, const Circumstances& launch, Counters& counters) {
  const Residents residents = Residents::Now();
  if (!residents.IsEmpty()) {
    Residents::Unscramble();
    for (const Operand& operand : job.operands) {
      if (operand.host != nullptr)
        residents.BringHome(AddressesOf(operand), operand.IsWritable() || operand.IsReduction(), counters);
    }
  }
  const bool is_compiled = launch.selection->GetTier() == Tier::kJit && !InForkedChild();
  // A script has already derived its own kernels.
  if (job.script) job.deferred = {};
  if (is_compiled && job.deferred.kernel != nullptr && !job.IsLowered() &&
      TryCompiled(job, launch, residents, counters))
    return;
  // Native code may touch anything.
  if (!residents.IsEmpty()) residents.BringAllHome(!is_compiled || !job.IsLowered(), counters);
  if (launch.selection->GetTier() != Tier::kSeq || !job.settings.check_races ||
      job.deferred.kernel == nullptr)
    return;
  Job understudy = job;
  if (TryCompiled(understudy, {.box = launch.box, .selection = &Selection::Cpu(), .is_rehearsal = true},
                  residents, counters))
    job.understudy = std::make_shared<const Job>(std::move(understudy));
}

}  // namespace pbricks::runtime

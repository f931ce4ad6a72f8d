#include "codegen/lower/privatize.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "codegen/lower/elements.hpp"
#include "codegen/lower/team_memory.hpp"
#include "ir/analysis/ranges.hpp"
#include "ir/analysis/usage.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/tile.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;
using ir::Reg;
using ir::Type;

/// Each takes a register.
constexpr std::size_t kMostFixedSlots = 8;
/// A table should leave room on a compute unit for several teams.
constexpr std::int64_t kMostTableBytesOnGpu = 32 << 10;
/// For what is added to a team's memory later: the totals of reductions, a flag for faults.
constexpr std::int64_t kSpareGroupBytes = 9 << 10;
constexpr std::int64_t kTypicalTrips = 32;

/// The offsets at which the kernel accesses an object, if all are constants.
std::optional<std::set<std::int64_t>> FindFixedOffsets(const ir::Kernel& kernel, int object) {
  const ir::Definitions definitions(kernel);
  std::set<std::int64_t> offsets;
  const bool varies = ir::Contains(kernel.body, [&](const ir::Instruction& access) {
    if (!ir::IsAccess(access) || access.a != object) return false;
    const auto offset = definitions.Constant(access.operands[0]);
    if (offset) offsets.insert(*offset);
    return !offset;
  });
  return varies ? std::nullopt : std::optional(offsets);
}

std::int64_t FreeTeamBytes(const ir::Kernel& kernel, const Target& target) {
  // A CPU gets its copies from the runtime, one a thread.
  if (target.isa == Isa::kCpu) return 0;
  std::int64_t bytes = target.group_memory - kSpareGroupBytes;
  for (const ir::Object& object : kernel.objects) {
    if (object.kind == ir::ObjectKind::kGroup) bytes -= object.size + 16;
  }
  return std::min(bytes, kMostTableBytesOnGpu);
}

/// True if each of enough teams to fill the device would make several updates a slot.
bool IsWorthCopying(std::int64_t slots, const ir::Kernel& kernel, const Target& target,
                    const ir::Facts& facts) {
  const ir::Extents* domain = ir::FindShape(kernel, facts, ir::kDomain);
  std::int64_t teams = std::int64_t{2} * target.compute_units;
  // Teams cannot be made fewer and longer if that would change the order of a sum.
  if (ir::HasOrderedReduction(kernel)) teams *= 4;
  const std::int64_t trips = ir::Uses(kernel.body, Op::kLoop) ? kTypicalTrips : 1;
  return domain != nullptr && domain->Size() >= 4 * teams * slots / trips;
}

}  // namespace

/// The copies of one stream.
class PrivateAtomics::Copies {
 public:
  Copies(const Stream& stream, Program& program, ir::Builder& builder)
      : stream_(stream), program_(program), b_(builder) {
    const int width = ir::ByteWidth(stream.type);
    for (const std::int64_t offset : stream.offsets) {
      slots_[offset] = program.kernel.AddObject({.size = width, .alignment = width});
      b_.Store(slots_[offset], b_.I64(0), Identity());
    }
    if (stream.table_bytes == 0) return;
    table_ = program.kernel.AddObject(
        {.kind = ir::ObjectKind::kGroup, .size = (stream.table_bytes + 15) / 16 * 16, .alignment = 16});
    FillTeamMemory(program, b_, table_, Identity());
  }

  /// Emits an atomic as an update of a copy, if it has one.
  bool Redirect(ir::Builder& builder, const ir::Instruction& atomic,
                const ir::Definitions& definitions) const {
    if (atomic.a != stream_.object) return false;
    if (table_ >= 0) {
      builder.Atomic(stream_.combiner, table_, atomic.operands[0], atomic.operands[1]);
      return true;
    }
    const auto offset = definitions.Constant(atomic.operands[0]);
    if (!offset || !slots_.contains(*offset)) return false;
    const int slot = slots_.at(*offset);
    const Reg start = builder.I64(0);
    builder.Store(
        slot, start,
        builder.Combine(stream_.combiner, builder.Load(stream_.type, slot, start), atomic.operands[1]));
    return true;
  }

  void Flush() const {
    ForEachOffset(program_, b_, stream_.table_bytes, ir::ByteWidth(stream_.type),
                  [&](Reg offset) { Update(offset, b_.Load(stream_.type, table_, offset)); });
    const int lanes = WholeLanes(program_);
    for (const auto& slot : slots_) {
      const Reg value = JoinLanes(b_, stream_.combiner, b_.Load(stream_.type, slot.second, b_.I64(0)), lanes);
      const Reg lane = b_.With(Op::kURem, b_.Emit(Op::kWorker, Type::kI32), lanes);
      b_.When(b_.With(Op::kEq, lane, 0), [&] { Update(b_.I64(slot.first), value); });
    }
  }

 private:
  Reg Identity() const {
    return b_.Const(stream_.type, static_cast<std::int64_t>(ir::Identity(stream_.combiner, stream_.type)));
  }

  /// A slot that no element named is left alone: the task may not even hold it.
  void Update(Reg offset, Reg value) const {
    b_.When(b_.Binary(Op::kNe, b_.ToWord(value), b_.ToWord(Identity())),
            [&] { b_.Atomic(stream_.combiner, stream_.object, offset, value); });
  }

  const Stream& stream_;
  Program& program_;
  ir::Builder& b_;
  int table_ = -1;
  std::map<std::int64_t, int> slots_;  ///< Private objects, by offset.
};

PrivateAtomics::PrivateAtomics(const ir::Kernel& kernel, const Target& target, const ir::Facts& facts) {
  std::int64_t free_bytes = FreeTeamBytes(kernel, target);
  const auto updates = ir::FindSoleUpdates(kernel);
  for (int object = 0; object < std::ssize(kernel.objects); ++object) {
    if (kernel.objects[object].kind != ir::ObjectKind::kStream) continue;
    const int parameter = kernel.objects[object].parameter;
    const std::optional<ir::Update>& update = updates[parameter];
    if (!update || ir::ByteWidth(update->type) != kernel.parameters[parameter].element_size) continue;
    Stream stream{object, update->combiner, update->type};
    const ir::Extents* shape = ir::FindShape(kernel, facts, parameter);
    const std::int64_t slots = shape != nullptr ? shape->Size() : 0;
    const auto offsets = FindFixedOffsets(kernel, object);
    if (offsets && offsets->size() <= kMostFixedSlots) {
      stream.offsets.assign(offsets->begin(), offsets->end());
    } else if (slots > 0 && slots <= free_bytes / ir::ByteWidth(stream.type) &&
               IsWorthCopying(slots, kernel, target, facts)) {
      stream.table_bytes = slots * ir::ByteWidth(stream.type);
      free_bytes -= stream.table_bytes;
    } else {
      continue;
    }
    streams_.push_back(std::move(stream));
  }
}

void PrivateAtomics::Adjust(Traits& traits, const ir::Kernel& kernel) const {
  const bool others = ir::Contains(kernel.body, [&](const ir::Instruction& access) {
    return (access.op == Op::kAtomic || access.op == Op::kCompareExchange) &&
           std::ranges::count(streams_, access.a, &Stream::object) == 0;
  });
  if (others || streams_.empty()) return;
  traits.has_atomics = false;
  traits.tileable_with_retry =
      ir::IsRepeatable(kernel) && ir::CanTile(kernel, true) && ir::ReducesOncePerElement(kernel);
}

void PrivateAtomics::Adjust(Workload& workload) const {
  workload.striding = workload.striding || Any();
  for (const Stream& stream : streams_) workload.table_bytes += stream.table_bytes;
}

void PrivateAtomics::Around(Program& program, ir::Builder& builder, const std::function<void()>& walk) const {
  if (streams_.empty()) return walk();
  const bool shares =
      std::ranges::any_of(streams_, [](const Stream& stream) { return stream.table_bytes > 0; });
  std::vector<Copies> copies;
  copies.reserve(streams_.size());
  for (const Stream& stream : streams_) copies.emplace_back(stream, program, builder);
  if (shares) builder.Do(Op::kBarrier);

  // The walk emits through `builder`, so that is pointed at a region of its own meanwhile.
  ir::Region code;
  const ir::Builder outer = std::exchange(builder, ir::Builder(program.kernel, code));
  walk();
  builder = outer;
  OnRegion(program.kernel, code, [&] {
    const ir::Definitions definitions(program.kernel);
    ir::Expand(program.kernel, [&](ir::Builder& inner, const ir::Instruction& atomic, Reg&) {
      return atomic.op == Op::kAtomic && std::ranges::any_of(copies, [&](const Copies& copy) {
               return copy.Redirect(inner, atomic, definitions);
             });
    });
  });
  builder.Append(std::move(code));

  if (shares) builder.Do(Op::kBarrier);
  for (const Copies& copy : copies) copy.Flush();
}

}  // namespace pbricks::codegen

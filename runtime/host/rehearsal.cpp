// Native code cannot tell where a pointer has come from, but the kernel's IR can. So before `seq` runs a
// kernel that uses pointers, the interpreter runs it on a shadow of the memory. Writes go to the shadow
// alone, and each of its cells remembers the first element that read it and the last that wrote it. Elements
// run in order, so those two are enough to find a race as its second access happens.
#include "runtime/host/rehearsal.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_map>

#include "ir/analysis/interpreter.hpp"
#include "ir/definitions.hpp"
#include "ir/error.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/faults.hpp"
#include "runtime/job/footprints.hpp"
#include "runtime/memory/readable.hpp"
#include "runtime/order/residents.hpp"

namespace pbricks::runtime {
namespace {

using ir::Bits;
using ir::Op;

struct Race {
  std::int64_t index;
  const ir::Instruction* access;
  std::string deed;
};

bool IsMissedNatively(const ir::Site& site) {
  return site.kind == ir::SiteKind::kContainer || site.kind == ir::SiteKind::kMisuse ||
         site.kind == ir::SiteKind::kOffset;
}

bool UsesPointers(const ir::Kernel& kernel) {
  return !kernel.captures.empty() || std::ranges::any_of(kernel.sites, [](const ir::Site& site) {
    return site.kind == ir::SiteKind::kContainer ||
           (site.kind == ir::SiteKind::kOffset && site.parameter >= 0);
  });
}

class Shadow : public ir::OutsideMemory {
 public:
  Shadow(const Job& job, std::span<std::byte* const> memory) : job_(job), kernel_(job.kernel->Ir()) {
    for (const Operand& operand : job.operands) {
      Counters ignored;
      const std::byte* first = operand.captured == Captured::kNo
                                   ? (bases_.size() < memory.size() ? memory[bases_.size()] : nullptr)
                               : operand.storage
                                   ? BringHome(*operand.storage, operand.storage->All(), false, ignored)
                                   : operand.host;
      bases_.push_back(AddressOf(first) - (operand.captured == Captured::kNo ? 0 : operand.origin));
    }
    ir::Walk(kernel_.body, [&](const ir::Instruction& access) {
      if ((access.op == Op::kLoad || access.op == Op::kStore) && IsShadowed(access))
        cell_bytes_ = std::min(cell_bytes_, access.b);
      if (ir::IsAccess(access) && IsShadowed(access)) cell_bytes_ = std::min(cell_bytes_, WidthOf(access));
      // Barriers and fences order accesses in ways that the cells do not record.
      is_ordered_ =
          is_ordered_ || ir::Info(access.op).effect == ir::Effect::kConvergent || access.op == Op::kFence;
    });
  }

  Bits Read(const ir::Instruction& access, std::int64_t offset, std::int64_t index) override {
    const ir::Object& object = kernel_.objects[access.a];
    Bits bits = 0;
    if (object.kind == ir::ObjectKind::kHost) {
      job_.ReadHost(object.parameter, object.path, offset, WidthOf(access), &bits);
    } else if (!IsShadowed(access)) {
      std::memcpy(&bits, PointerTo(bases_[object.parameter] + offset), WidthOf(access));
    } else {
      ForCells(access, offset, [&](Cell& cell, int shift) {
        bits |= cell.value << shift;
        if (access.op != Op::kLoad) return;
        if (cell.is_changed && cell.writer != index) Report(access, index, "read", cell.writer, "changed");
        if (cell.reader < 0) cell.reader = index;
      });
    }
    return bits;
  }

  void Write(const ir::Instruction& access, std::int64_t offset, std::int64_t index, Bits value) override {
    const auto part = [&](int shift) { return value >> shift & ~Bits{0} >> (64 - 8 * cell_bytes_); };
    bool changes = false;
    ForCells(access, offset,
             [&](const Cell& cell, int shift) { changes = changes || cell.value != part(shift); });
    ForCells(access, offset, [&](Cell& cell, int shift) {
      cell.value = part(shift);
      // A load in the IR may have been an atomic one, so atomics race with nothing here.
      if (access.op != Op::kStore) return;
      if (changes && cell.writer >= 0 && cell.writer != index)
        Report(access, index, "changed", cell.writer, "wrote");
      if (changes && cell.reader >= 0 && cell.reader != index)
        Report(access, index, "changed", cell.reader, "read");
      cell.writer = index;
      cell.is_changed = cell.is_changed || changes;
    });
  }

 private:
  struct Cell {
    Bits value = 0;
    std::int64_t reader = -1;
    std::int64_t writer : 62 = -1;
    bool is_known : 1 = false;
    bool is_changed : 1 = false;
  };
  static constexpr std::int64_t kCellsInBlock = 64;

  std::int64_t WidthOf(const ir::Instruction& access) const {
    return ir::ByteWidth(ir::AccessType(kernel_, access));
  }
  bool IsShadowed(const ir::Instruction& access) const {
    const ir::Object& object = kernel_.objects[access.a];
    return object.kind == ir::ObjectKind::kStream && !ir::IsReadOnly(kernel_, object);
  }

  /// `visit` is also given the cell's position among the bits of the access.
  template <class Visit>
  void ForCells(const ir::Instruction& access, std::int64_t offset, const Visit& visit) {
    const std::int64_t first = bases_[kernel_.objects[access.a].parameter] + offset;
    for (std::int64_t at = 0; at < WidthOf(access); at += cell_bytes_) {
      const auto number = static_cast<std::uint64_t>(first + at) / cell_bytes_;
      Cell& cell = blocks_[number / kCellsInBlock][number % kCellsInBlock];
      if (!cell.is_known) std::memcpy(&cell.value, PointerTo(first + at), cell_bytes_);
      cell.is_known = true;
      visit(cell, static_cast<int>(8 * at));
    }
  }

  void Report(const ir::Instruction& access, std::int64_t index, const std::string& verb, std::int64_t other,
              const char* others_verb) const {
    if (is_ordered_) return;
    throw Race{index, &access,
               verb + " bytes of " + job_.Describe(kernel_.objects[access.a].parameter) + " that element " +
                   std::to_string(other) + ' ' + others_verb +
                   ": a race; use atomics or a Reduce, or give each element its own memory"};
  }

  const Job& job_;
  const ir::Kernel& kernel_;
  /// By parameter: the address of byte 0.
  std::vector<std::int64_t> bases_;
  std::int64_t cell_bytes_ = sizeof(Bits);
  bool is_ordered_ = false;
  std::unordered_map<std::uint64_t, std::array<Cell, kCellsInBlock>> blocks_;
};

/// An access has no line of its own, but its check comes just before it, unless its pointer is a raw one.
ir::Location LocationOf(const ir::Kernel& kernel, const ir::Instruction& access) {
  const auto capture =
      std::ranges::find(kernel.captures, kernel.objects[access.a].parameter, &ir::Capture::parameter);
  if (capture != kernel.captures.end() && capture->kind == ir::CaptureKind::kPointer)
    return capture->location;
  ir::Location location;
  ir::Contains(kernel.body, [&](const ir::Instruction& check) {
    if (check.op == Op::kCheck && ir::IsBoundsCheck(kernel.sites[check.a].kind))
      location = kernel.sites[check.a].location;
    return &check == &access;
  });
  return location;
}

std::vector<ir::Box> BoxesBefore(const Job& job, ir::Box rest, std::int64_t index) {
  const ir::Triple& lengths = job.domain.lengths;
  const ir::Triple position{index % lengths[0], index / lengths[0] % lengths[1],
                            index / lengths[0] / lengths[1]};
  std::vector<ir::Box> boxes;
  for (int axis = 2; axis >= 0 && job.group_item < 0; --axis) {
    rest.end[axis] = position[axis];
    if (rest.Size() > 0) boxes.push_back(rest);
    rest.begin[axis] = rest.end[axis]++;
  }
  return boxes;
}

}  // namespace

std::optional<Mishap> Rehearse(const Job& job, std::span<std::byte* const> memory, const ir::Box& box) {
  const Job& bound = job.understudy ? *job.understudy : job;
  if (!job.settings.check_races || !bound.IsLowered() || !UsesPointers(bound.kernel->Ir()))
    return std::nullopt;
  if (bound.script || std::ranges::any_of(bound.operands, &Operand::mapped)) return std::nullopt;
  const ir::Kernel& kernel = bound.kernel->Ir();
  Shadow shadow(bound, memory);
  ir::Invocation invocation{
      .facts = FactsOf(bound), .box = box, .sub_group_size = detail::kNativeSubGroupSize, .outside = &shadow};
  std::vector<std::vector<std::byte>> identities(bound.operands.size());
  for (std::size_t parameter = 0; parameter < identities.size(); ++parameter) {
    if (bound.operands[parameter].kind == ir::ParameterKind::kCustomReduce) {
      identities[parameter].resize(bound.operands[parameter].info->element_size);
      bound.operands[parameter].info->identity(identities[parameter].data());
    }
    invocation.memory.emplace_back(identities[parameter]);
  }
  try {
    const std::optional<ir::Outcome::Event> fault = ir::Interpret(kernel, invocation).fault;
    if (!fault || !IsMissedNatively(kernel.sites[fault->site])) return std::nullopt;
    return Mishap{fault->index,
                  DescribeFault(bound, fault->index, kernel.sites[fault->site],
                                static_cast<std::int64_t>(fault->values[0])),
                  BoxesBefore(job, box, fault->index)};
  } catch (const Race& race) {
    return Mishap{race.index, DescribeFault(bound, race.index, LocationOf(kernel, *race.access), race.deed),
                  BoxesBefore(job, box, race.index)};
  } catch (const ir::InvalidKernel&) {
    // What the interpreter gives no meaning, such as a barrier that some items miss, is for native code to
    // report.
    return std::nullopt;
  }
}

}  // namespace pbricks::runtime

#include "codegen/schedule/traits.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "ir/analysis/ranges.hpp"
#include "ir/analysis/usage.hpp"
#include "ir/definitions.hpp"
#include "ir/passes/offsets.hpp"
#include "ir/passes/range_folding.hpp"
#include "ir/passes/tile.hpp"

namespace pbricks::codegen {
namespace {

using ir::Op;

constexpr std::int64_t kWidestHalo = 64;
constexpr std::int64_t kWidestStep = 64;
/// Lines this far apart compete for one set of a processor's first cache.
constexpr std::int64_t kCacheWay = 4096;

class TraitFinder {
 public:
  explicit TraitFinder(const ir::Kernel& kernel)
      : kernel_(kernel),
        along_x_(ir::FindUniformityAlong(kernel, 0)),
        along_y_(ir::FindUniformityAlong(kernel, 1)),
        along_z_(ir::FindUniformityAlong(kernel, 2)) {}

  Traits Run() && {
    Visit(kernel_.body, false);
    for (const std::int64_t object : private_objects_) traits_.private_bytes += kernel_.objects[object].size;
    for (const auto& [object, loads] : row_loads_) traits_.reads_other_rows |= loads > 2;
    traits_.mostly_double = doubles_ > 0;
    traits_.tileable = ir::CanTile(kernel_) && ir::ReducesOncePerElement(kernel_);
    return traits_;
  }

 private:
  void Visit(const ir::Region& region, bool in_loop) {
    for (const ir::Instruction& instruction : region) {
      const bool is_loop = instruction.op == Op::kLoop;
      if (instruction.op != Op::kConst) ++traits_.instructions;
      traits_.has_loops |= is_loop;
      traits_.divergent_loops |= is_loop && (along_x_.splits[instruction.a] || along_x_.leaks[instruction.a]);
      traits_.has_math |= ir::Info(instruction.op).a == ir::Immediate::kFunction;
      traits_.has_atomics |= instruction.op == Op::kAtomic || instruction.op == Op::kCompareExchange;
      for (const ir::Reg result : instruction.results) {
        if (ir::IsFloat(kernel_.TypeOf(result)))
          doubles_ += kernel_.TypeOf(result) == ir::Type::kF64 ? 1 : -1;
      }
      if (ir::IsAccess(instruction)) NoteAccess(instruction, in_loop);
      const bool rows_were_apart = rows_are_apart_;
      rows_are_apart_ = rows_are_apart_ || (!instruction.regions.empty() && Parts(instruction));
      for (const ir::Region& inner : instruction.regions) Visit(inner, in_loop || is_loop);
      rows_are_apart_ = rows_were_apart;
    }
  }

  /// True if a tile's elements would go through the construct's loops one after another.
  bool Parts(const ir::Instruction& construct) const {
    const auto is_loop = [](const ir::Instruction& part) { return part.op == Op::kLoop; };
    return (along_x_.splits[construct.a] || along_y_.splits[construct.a]) && ir::Contains(construct, is_loop);
  }

  void NoteAccess(const ir::Instruction& access, bool in_loop) {
    const ir::Object& object = kernel_.objects[access.a];
    const ir::Stride x = along_x_.strides[access.operands[0]];
    const ir::Stride y = along_y_.strides[access.operands[0]];
    traits_.irregular += x ? 0 : 1;
    if (ir::IsPrivate(object)) private_objects_.insert(access.a);
    if (object.kind != ir::ObjectKind::kStream) {
      traits_.gathers += x ? 0 : 1;
      return;
    }
    std::int64_t size = kernel_.parameters[object.parameter].element_size;
    // Captured memory may count in bytes.
    size = std::max<std::int64_t>(size, ir::ByteWidth(ir::AccessType(kernel_, access)));
    // Every second, third or fourth byte is loaded as the member of a small struct is.
    if (access.op == Op::kLoad && x > size && x <= 4) size = *x;
    const bool consecutive = x == size;
    if (!consecutive && x != ir::kUniform && x != -size) ++traits_.gathers;
    if (x > 16 && ir::ByteWidth(ir::AccessType(kernel_, access)) < 4) ++traits_.narrow_fields;
    if (access.op == Op::kLoad && x > size && x <= kWidestStep)
      traits_.widest_step = std::max(traits_.widest_step, *x);
    traits_.loops_through_indices |= in_loop && access.op == Op::kLoad && !x;
    traits_.stores_to_crowded_rows |= in_loop && access.op == Op::kStore && x > 0 && *x % kCacheWay == 0;
    if (consecutive) {
      traits_.narrowest_size = traits_.widest_size == 0 ? size : std::min(traits_.narrowest_size, size);
      traits_.widest_size = std::max(traits_.widest_size, size);
    }
    if (!consecutive && x != ir::kUniform && y == size) traits_.transposed_size = size;
    if (access.op != Op::kLoad || !ir::IsReadOnly(kernel_, object)) return;
    traits_.rows_share_loads |= in_loop && !rows_are_apart_ && x != ir::kUniform && y == ir::kUniform;
    traits_.planes_share_loads |=
        in_loop && x != ir::kUniform && y != ir::kUniform && along_z_.IsUniform(access.operands[0]);
    if (!y) ++row_loads_[access.a];
    if (y && y != ir::kUniform && ir::ByteWidth(ir::AccessType(kernel_, access)) == size)
      ++row_loads_[access.a];
  }

  const ir::Kernel& kernel_;
  ir::Uniformity along_x_;
  ir::Uniformity along_y_;
  ir::Uniformity along_z_;
  Traits traits_;
  std::set<std::int64_t> private_objects_;
  std::map<std::int64_t, int> row_loads_;
  std::int64_t doubles_ = 0;
  bool rows_are_apart_ = false;
};

}  // namespace

void KeepInterior(ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& box, const Halo& halo) {
  ExpandNeighbors(kernel, facts, box, halo);
  ir::FoldByRanges(kernel, facts, TileStarts(box, halo));
}

Traits FindTraits(ir::Kernel kernel, const ir::Facts& facts, const ir::Box& box, const Halo& halo) {
  KeepInterior(kernel, facts, box, halo);
  ir::NormalizeOffsets(kernel, facts, TileStarts(box, halo));
  return TraitFinder(kernel).Run();
}

Halo FindNeighborHalo(const ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& box) {
  Halo halo;
  if (!ir::Uses(kernel.body, Op::kNeighbor)) return halo;
  const ir::Ranges ranges = ir::FindRanges(kernel, facts, box);
  ir::Walk(kernel.body, [&](const ir::Instruction& neighbor) {
    if (neighbor.op != Op::kNeighbor || neighbor.a != 0) return;
    const ir::Interval reach = ranges.operands[neighbor.Result()][0];
    if (!reach.Within({-kWidestHalo, kWidestHalo})) return;
    halo.low[0] = std::max(halo.low[0], -reach.low);
    halo.high[0] = std::max(halo.high[0], reach.high);
  });
  return halo;
}

Halo ProbeHalo(const ir::Kernel& kernel, const ir::Facts& facts, const ir::Box& box, const Halo& halo,
               int axes, std::int64_t (*price)(const ir::Region&)) {
  const auto widened = [&](std::int64_t width) {
    Halo wide = halo;
    for (int axis = 0; axis < axes; ++axis) {
      const std::int64_t affordable = std::min(width, box.Length(axis) / 8);
      wide.low[axis] = std::max(wide.low[axis], affordable);
      wide.high[axis] = std::max(wide.high[axis], affordable);
    }
    return wide;
  };
  const auto price_inside = [&](std::int64_t width) {
    ir::Kernel interior = kernel;
    KeepInterior(interior, facts, box, widened(width));
    return price(interior.body);
  };
  const std::int64_t best = price_inside(kWidestHalo);
  for (const std::int64_t width : {0, 1, 2, 4, 8, 16, 32}) {
    if (price_inside(width) <= best) return widened(width);
  }
  return widened(kWidestHalo);
}

}  // namespace pbricks::codegen

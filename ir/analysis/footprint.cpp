#include "ir/analysis/footprint.hpp"

#include "ir/analysis/ranges.hpp"
#include "ir/definitions.hpp"

namespace pbricks::ir {
namespace {

void Include(ByteRange& range, ByteRange more) {
  range = range.Empty() ? more : ByteRange{std::min(range.begin, more.begin), std::max(range.end, more.end)};
}

}  // namespace

std::vector<Footprint> FindFootprints(const Kernel& kernel, const Facts& facts, const Box& box) {
  std::vector<Footprint> footprints(kernel.parameters.size());
  const Ranges ranges = FindRanges(kernel, facts, box);
  for (const auto& [access, offsets] : ranges.offsets) {
    const Object& object = kernel.objects[access->a];
    if (object.kind != ObjectKind::kStream) continue;
    const Extents* shape = FindShape(kernel, facts, object.parameter);
    const std::int64_t bytes =
        shape != nullptr ? shape->Size() * kernel.parameters[object.parameter].element_size : INT64_MAX;
    const int width = ByteWidth(AccessType(kernel, *access));
    const Interval inside = offsets.Meet({0, bytes - width});
    if (inside.Empty()) continue;
    Footprint& footprint = footprints[object.parameter];
    if (access->op != Op::kStore) Include(footprint.read, {inside.low, inside.high + width});
    if (access->op != Op::kLoad) Include(footprint.written, {inside.low, inside.high + width});
  }
  return footprints;
}

}  // namespace pbricks::ir

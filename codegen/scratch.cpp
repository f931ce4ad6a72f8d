#include "codegen/scratch.hpp"

namespace pbricks::codegen {

std::int64_t TeamBytes(const Program& program, const ir::Object& object) {
  const std::int64_t padded = (object.size + 7) / 8 * 8;
  return object.kind == ir::ObjectKind::kPrivate ? padded * program.workers : padded;
}

Scratch PlaceScratch(const Program& program) {
  constexpr std::int64_t kLargestOnStack = 4 << 10;
  std::int64_t stack_left = 64 << 10;
  Scratch scratch;
  for (int index = 0; index < static_cast<int>(program.kernel.objects.size()); ++index) {
    const ir::Object& object = program.kernel.objects[index];
    if (object.kind != ir::ObjectKind::kPrivate && object.kind != ir::ObjectKind::kGroup) continue;
    const std::int64_t bytes = TeamBytes(program, object);
    if (bytes <= kLargestOnStack && bytes <= stack_left) {
      stack_left -= bytes;
      continue;
    }
    scratch.offsets[index] = scratch.bytes;
    scratch.bytes += (bytes + 63) / 64 * 64;
  }
  return scratch;
}

}  // namespace pbricks::codegen

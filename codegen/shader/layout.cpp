#include "codegen/shader/layout.hpp"

#include "ir/definitions.hpp"

namespace pbricks::codegen::shader {

Constants PlaceConstants(const ir::Kernel& kernel) {
  Constants constants;
  std::map<std::string_view, std::int64_t> placed;  // Each call of a math function brings the same tables.
  ir::Walk(kernel.body, [&](const ir::Instruction& load) {
    if (!ir::IsAccess(load) || kernel.objects[load.a].kind != ir::ObjectKind::kConstant) return;
    const auto [place, is_new] = placed.try_emplace(kernel.objects[load.a].data, std::ssize(constants.bytes));
    constants.offsets[load.a] = place->second;
    if (!is_new) return;
    constants.bytes += place->first;
    constants.bytes.resize(constants.bytes.size() / 16 * 16 + 16);
  });
  return constants;
}

}  // namespace pbricks::codegen::shader

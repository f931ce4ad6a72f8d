#pragma once

#include <unordered_map>
#include <vector>

#include "codegen/program.hpp"
#include "ir/definitions.hpp"

namespace pbricks::codegen::shader {

/// A register plus a constant.
struct Offset {
  ir::Reg base = ir::kNoReg;
  std::int64_t bytes = 0;
};
Offset SplitOffset(const ir::Definitions& definitions, const ir::Instruction& access);

/// Loads or stores of one type that fill 4, 8 or 16 aligned bytes of an object, and may be made at once.
struct WideAccess {
  std::vector<const ir::Instruction*> parts;  ///< By address.
  const ir::Instruction* place = nullptr;     ///< The first of the loads, or the last of the stores.
};

/// Gives each part its wide access.
std::unordered_map<const ir::Instruction*, WideAccess> FindWideAccesses(const Program& program,
                                                                        const ir::Definitions& definitions);

}  // namespace pbricks::codegen::shader

#pragma once

#include "codegen/program.hpp"

namespace pbricks::runtime {

/// A request for compiling a kernel without a launch. Nothing is known, but that a group has 256
/// elements and so has each of its arrays, because code for groups cannot do without those shapes.
inline codegen::Request GenericRequest(const ir::Kernel& kernel) {
  codegen::Request request;
  for (std::size_t index = 0; index < kernel.parameters.size(); ++index) {
    const ir::ParameterKind kind = kernel.parameters[index].kind;
    if (kind == ir::ParameterKind::kGroupItem || kind == ir::ParameterKind::kGroupArray) {
      request.facts.shapes[static_cast<int>(index)] = {{256, 1, 1}, 1};
    }
  }
  return request;
}

}  // namespace pbricks::runtime

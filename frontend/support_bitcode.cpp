#include "frontend/support_bitcode.hpp"

namespace pbricks::frontend {

std::string_view SupportBitcode() {
  alignas(8) static constexpr char kBytes[] =
#include "support_bitcode.inc"
      ;
  return {kBytes, sizeof(kBytes) - 1};
}

}  // namespace pbricks::frontend

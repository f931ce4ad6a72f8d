#include "frontend/support_bitcode.hpp"

asm(".pushsection .rodata\n.balign 8\npbricks_support_begin:\n.incbin \"" PBRICKS_SUPPORT_BITCODE
    "\"\npbricks_support_end:\n.popsection");
extern "C" __attribute__((visibility("hidden"))) const char pbricks_support_begin[], pbricks_support_end[];

namespace pbricks::frontend {

std::string_view SupportBitcode() { return {pbricks_support_begin, pbricks_support_end}; }

}  // namespace pbricks::frontend

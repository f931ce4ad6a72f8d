#pragma once

#include <string>
#include <string_view>

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// The text form. Registers and labels are numbered in order of definition. The kernel need not
/// be valid.
std::string Print(const Kernel& kernel);

/// The line that Print gives one of the kernel's instructions, without the regions in it.
std::string Print(const Kernel& kernel, const Instruction& instruction);

/// Reads the text form and verifies it. Throws InvalidKernel, naming the line.
Kernel Parse(std::string_view text);

}  // namespace pbricks::ir

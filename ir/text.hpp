#pragma once

#include <string>
#include <string_view>

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// The text form. Registers and labels are numbered in order of definition.
std::string Print(const Kernel& kernel);

/// Reads the text form and verifies it. Throws InvalidKernel, naming the line.
Kernel Parse(std::string_view text);

}  // namespace pbricks::ir

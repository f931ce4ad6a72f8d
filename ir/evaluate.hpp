#pragma once

#include <optional>
#include <span>

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// The result of an instruction that depends on its operands alone, or nothing for any other.
/// Math functions come from the host's C library.
std::optional<Bits> Evaluate(const Kernel& kernel, const Instruction& instruction,
                             std::span<const Bits> operands);

Bits Combine(Combiner combiner, Type type, Bits left, Bits right);

}  // namespace pbricks::ir

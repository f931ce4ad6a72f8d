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

/// The exact value of a float of any type, and the nearest such float to a value.
double ToDouble(Type type, Bits bits);
Bits FromDouble(Type type, double value);

}  // namespace pbricks::ir

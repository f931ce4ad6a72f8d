#pragma once

#include "ir/builder.hpp"
#include "ir/definitions.hpp"

namespace pbricks::ir::derivatives {

/// `change` times the partial derivative of a pure instruction's result by one of its floating operands,
/// in the type of `change`; kNoReg if that is zero. `values` gives the register that now holds each one
/// that the instruction names.
/// Both modes use it, since a number is its own transpose.
Reg Scale(Builder& builder, const Instruction& instruction, std::size_t operand, Reg change,
          const Definitions& definitions, const std::function<Reg(Reg)>& values);

/// A product in which a zero factor beats an infinite or NaN one.
Reg Product(Builder& builder, Reg change, Reg factor);

/// True for the `select` that ends a Product. Its operands are a
/// condition, an `fmul` whose first factor is the change, and zero. Until Finish it has an immediate, which
/// tells it from any `select` of the original's.
inline bool IsGuard(const Instruction& instruction) {
  return instruction.op == Op::kSelect && instruction.a != 0;
}

Reg Real(Builder& builder, Type type, double value);

}  // namespace pbricks::ir::derivatives

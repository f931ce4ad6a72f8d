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
Reg Product(Builder& builder, Reg left, Reg right);

Reg Real(Builder& builder, Type type, double value);

}  // namespace pbricks::ir::derivatives

#pragma once

#include "ir/builder.hpp"

namespace pbricks::ir::derivatives {

/// The derivative of a collective's first operand, from that of its result. `source` is its second
/// operand, if it has one, and `is_shared` says that all items give the same.
Reg ReverseCollective(Builder& builder, Op op, Reg change, Reg source, bool is_shared);

}  // namespace pbricks::ir::derivatives

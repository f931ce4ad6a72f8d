// The small kernels that a tape needs besides the derivatives of launches.
#pragma once

#include "ir/derivatives/numbers.hpp"
#include "ir/kernel.hpp"

namespace pbricks::ir::derivatives {

/// Takes an input and an output, and adds the numbers of one to those of the other.
Kernel Addition(std::int64_t element_size, const Numbers& numbers);

/// Takes the same. Each number of the output becomes 1 if it differs from the input's, and else 0.
Kernel Inequality(std::int64_t element_size, const Numbers& numbers);

/// Takes the same, and multiplies each number of the output by the input's.
Kernel Multiplication(std::int64_t element_size, const Numbers& numbers);

/// Takes two inputs and two reductions of doubles. They get the greatest difference between the inputs'
/// numbers, and the greatest size of a number in the first.
Kernel Comparison(std::int64_t element_size, const Numbers& numbers);

/// Writes the elements of a gather to an output, in the opposite order.
Kernel Mirror(Type type);

/// Takes the lower and upper diagonals of systems along an axis, and writes those of their transposes.
Kernel Transposition(Type type, int axis);

/// Takes three diagonals, b and x, and writes b - A x. Shared diagonals are gathers of one line.
Kernel Residual(Type type, int axis, bool is_shared);

}  // namespace pbricks::ir::derivatives

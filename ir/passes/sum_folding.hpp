#pragma once

#include <optional>

#include "ir/analysis/affine.hpp"

namespace pbricks::ir {

/// The quotient or remainder of a number that is never negative, by a constant above 1.
struct Division {
  Affine dividend;
  std::int64_t divisor = 1;
  bool is_remainder = false;
};

/// True for divisions, and for the shifts and masks that may stand for one.
inline bool MayDivide(const Instruction& instruction) {
  const Op op = instruction.op;
  return Divides(instruction) || op == Op::kLShr || op == Op::kAShr || op == Op::kAnd;
}

/// `forms` must have been made with `ranges`.
std::optional<Division> AsDivision(const Kernel& kernel, const Instruction& instruction, AffineForms& forms,
                                   const Ranges& ranges);

/// Folds the divisions and differences whose operands, written as sums, decide them.
/// Returns whether it found any, and FoldByRanges should follow then.
bool FoldBySums(Kernel& kernel, const Facts& facts, const Box& box);

}  // namespace pbricks::ir

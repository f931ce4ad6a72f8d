// alloca, and local arrays whose length is no constant in the source.
#pragma once

#include "frontend/unit.hpp"

namespace pbricks::frontend {

/// Makes a negative length 0 in a freshly copied function, so that `n < 16` is a bound.
void ClampLengths(llvm::Function& function);

/// Makes an ordinary local of each whose length has turned out to be a constant. True if there were any.
bool FixConstantLengths(llvm::Function& function);

/// Does the same, at the greatest length, for those in the entry whose length has a small bound. The others
/// are emitted with a `reserve`, and get their size at the launch. Nothing may be inlined afterwards.
void FixBoundedLengths(Unit& unit);

/// Numeric libraries take scratch from the stack if it is small, and from malloc if not. In a kernel with
/// arrays of variable length, this makes each use of malloc or free reserve more than any device has. So the
/// kernel runs on the host unless the launch shows that no element gets there. True if there were any.
bool LeaveHeapToLaunch(const Unit& unit);

}  // namespace pbricks::frontend

#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Where each element's loop walks along a row of its own, makes several trips at a time, so that their
/// accesses can be joined: as many as cover `bytes` of the row. The offsets must be normalised, and are
/// in need of that again afterwards.
void RunAlongRows(Kernel& kernel, int bytes);

/// How many accesses RunAlongRows would join to their like.
int CountRowAccesses(const Kernel& kernel);

/// True if each element has a long loop that works along a row of its own, and no trip of any inner loop
/// hands more than counters and integer sums to the next. Vectors then belong along the row, not across the
/// elements. With `may_overlap`, the next element's row may start one place further on, as in a correlation,
/// and vectors can then lie either way.
bool FillsRows(const Kernel& kernel, bool may_overlap);

}  // namespace pbricks::ir

#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Where each element's loop walks along a row of its own, makes several trips at a time, so that their
/// accesses can be joined: as many as cover `bytes` of the row. The offsets must be normalised, and are
/// in need of that again afterwards.
void RunAlongRows(Kernel& kernel, int bytes);

/// How many accesses RunAlongRows would join to their like.
int CountRowAccesses(const Kernel& kernel);

}  // namespace pbricks::ir

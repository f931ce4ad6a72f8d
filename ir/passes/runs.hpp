#pragma once

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// Where each element's loop walks along a row of its own, makes several trips at a time, so that their
/// accesses can be joined: as many as cover `bytes` of the row. The offsets must be normalised, and are
/// in need of that again afterwards.
void RunAlongRows(Kernel& kernel, int bytes);

/// How many accesses RunAlongRows would join to their like.
int CountRowAccesses(const Kernel& kernel);

/// Which of an element's inner loops could have vectors along their trips.
enum class RowWork : std::uint8_t {
  kNone,
  /// A long loop works along a row of the element's own, but some loop needs its trips in order.
  kSome,
  /// As kAll, but the next element's row starts one place on, as in a correlation. Vectors can lie either
  /// way.
  kOverlapping,
  /// A long loop works along such a row, and no trip hands more than counters, integer sums and what it has
  /// loaded to the next. Vectors then belong along the row, not across the elements.
  kAll,
};

RowWork FindRowWork(const Kernel& kernel);

}  // namespace pbricks::ir

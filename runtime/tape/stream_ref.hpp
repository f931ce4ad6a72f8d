#pragma once

#include "pbricks/gradients/interface.hpp"
#include "runtime/tape/data.hpp"
#include "runtime/tape/layout.hpp"

namespace pbricks::runtime::tape {

/// Null for a stream without elements.
Data DataOf(const detail::StreamRef& stream);

/// The floats and doubles of a stream's elements, or null if there are none. Throws a GradientError that
/// names `call` if the elements hold numbers that cannot be active.
const Layout* FloatsOf(const detail::StreamRef& stream, const char* call);
/// The same, and none is an error too.
const Layout& RequireFloats(const detail::StreamRef& stream, const char* call);

/// Throws an ArgumentError unless `stream`, which is `what`, has the shape.
void RequireShape(const detail::StreamRef& stream, const ir::Extents& shape, const char* what);

}  // namespace pbricks::runtime::tape

namespace pbricks::detail {
namespace tape = runtime::tape;
}  // namespace pbricks::detail

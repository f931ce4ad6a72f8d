#include "runtime/tape/stream_ref.hpp"

#include "pbricks/gradients/gradient_error.hpp"
#include "runtime/order/handles.hpp"
#include "runtime/support/shapes.hpp"

namespace pbricks::runtime::tape {

Data DataOf(const detail::StreamRef& stream) {
  if (stream.shape.Size() == 0) return {};
  return stream.piece != nullptr ? Data::Borrowing(stream.piece) : Data{stream.stream->storage};
}

const Layout* FloatsOf(const detail::StreamRef& stream, const char* call) {
  const DeclaredType& type = DeclaredType::Of(stream.element_size, stream.describe);
  if (!type.obstacle.empty())
    throw GradientError(call + (": the stream's element type cannot have derivatives: " + type.obstacle));
  return type.floats->numbers.empty() ? nullptr : type.floats;
}

const Layout& RequireFloats(const detail::StreamRef& stream, const char* call) {
  if (const Layout* floats = FloatsOf(stream, call)) return *floats;
  throw GradientError(call + std::string(": the stream's elements hold no float or double"));
}

void RequireShape(const detail::StreamRef& stream, const ir::Extents& shape, const char* what) {
  if (ExtentsOf(stream.shape) == shape) return;
  throw ArgumentError(what + (" has the shape " + Spell(ExtentsOf(stream.shape))) + ", and needs " +
                      Spell(shape));
}

}  // namespace pbricks::runtime::tape

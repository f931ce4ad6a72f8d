#include "runtime/tape/loan.hpp"

#include <utility>

#include "runtime/order/handles.hpp"

namespace pbricks::detail {

void Loan::Lend(int index, const StreamRef& stream) const {
  const tape::Data& data = given[index];
  if (data.storage) stream.stream->storage = data.storage;
  if (data.piece) stream.piece->window = data.piece->window;
}

void Loan::TakeBack(int index, const StreamRef& stream) {
  tape::RequireShape(stream, shapes[index], "a gradient that the derivative in WithDerivative leaves");
  tape::Data data = tape::DataOf(stream);
  if (data.piece) data.piece = data.piece->shared_from_this();
  taken_back.push_back(std::move(data));
}

}  // namespace pbricks::detail

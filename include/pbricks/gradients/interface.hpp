// The library's side of a tape, and what the templates need to know of a kind of stream.
#pragma once

#include <cstdint>
#include <type_traits>

#include "pbricks/detail/floats.hpp"
#include "pbricks/detail/plain.hpp"
#include "pbricks/stream.hpp"

namespace pbricks::detail {

class Piece;
class TapeState;

inline namespace abi2 {

/// A Stream or a DistributedStream, for the length of one call. A Stream without elements has neither
/// pointer.
struct StreamRef {
  Counted* stream = nullptr;
  Piece* piece = nullptr;
  Shape shape;
  std::int64_t element_size = 0;
  DescribeMembers describe = nullptr;
};

/// A borrowed function object.
struct Callback {
  void* function;
  void (*call)(void* function);
};

/// Names a watched stream among all tapes.
struct VariableId {
  std::uint64_t tape = 0;
  std::int64_t index = 0;
};

struct SweepCounts {
  std::int64_t peak_bytes = 0;
  std::int64_t replays = 0;
};

/// The streams that a user's derivative is called with, in the order of its parameters.
class Loan;

/// What WithDerivative was given. `streams` has the inputs and then the outputs, and `forward` updates it.
struct CustomDerivative {
  const StreamRef* streams;
  std::int32_t inputs;
  std::int32_t outputs;
  Callback forward;
  void* backward;
  /// Moves `backward` to the heap, with the shapes of the streams.
  void* (*keep)(void* backward);
  void (*call)(void* kept, Loan* loan);
  void (*destroy)(void* kept);
};

PBRICKS_API TapeState* CreateTape(std::uint64_t memory_limit);
PBRICKS_API void DestroyTape(TapeState* state) noexcept;
PBRICKS_API VariableId WatchStream(TapeState* state, const StreamRef& stream);
PBRICKS_API void RecordOnTape(TapeState* state, Callback body);
/// Without a seed, the output is one number.
PBRICKS_API SweepCounts SweepBackward(TapeState* state, const StreamRef& output, const StreamRef* seed,
                                      PlainReport* report);
PBRICKS_API SweepCounts SweepForward(TapeState* state, VariableId variable, const StreamRef& direction,
                                     PlainReport* report);
/// These two add to a stream of zeros.
PBRICKS_API void AddGradient(TapeState* state, VariableId variable, const StreamRef& to);
PBRICKS_API void AddTangent(TapeState* state, const StreamRef& output, const StreamRef& to);

PBRICKS_API void CopyDetached(const StreamRef& to, const StreamRef& from);
PBRICKS_API void RunWithDerivative(const CustomDerivative& custom);
/// Makes a new stream the loan's, and afterwards takes back an input's gradient.
PBRICKS_API void Lend(Loan* loan, std::int32_t index, const StreamRef& stream);
PBRICKS_API void TakeBack(Loan* loan, std::int32_t index, const StreamRef& stream);
/// `iterates` has the present iterate and the one before, and `advance` updates it.
PBRICKS_API int IterateToFixedPoint(const StreamRef* iterates, Callback advance, double tolerance, int most);

/// For CheckGradient. Direction `number` moves each number of `origin` by about its own size, or the typical
/// one. `to` becomes `origin` moved by `steps` small steps. Gives the change of the loss that `gradient`
/// foretells.
PBRICKS_API double MoveAlongProbe(const StreamRef& to, const StreamRef& origin, const StreamRef& gradient,
                                  int number, int steps);

}  // namespace abi2

template <class Function>
Callback CallbackOf(Function& function) {
  return {&function, [](void* borrowed) { (*static_cast<Function*>(borrowed))(); }};
}

/// Has Element, Ref(stream), and Like(stream): a copyable maker of streams of zeros with the same shape.
template <class S>
struct StreamKind;

template <class T>
struct StreamKind<Stream<T>> {
  using Element = T;

  static StreamRef Ref(const Stream<T>& stream) {
    return {StreamAccess::Data(stream), nullptr, stream.GetShape(), sizeof(T), &DescribeMembersOf<T>};
  }

  class Like {
   public:
    Like() = default;
    explicit Like(const Shape& shape) : shape_(shape) {}
    explicit Like(const Stream<T>& stream) : shape_(stream.GetShape()) {}
    Stream<T> operator()() const { return Stream<T>(shape_); }

   private:
    Shape shape_;
  };
};

template <class S>
concept AnyStream = requires { typename StreamKind<std::remove_const_t<S>>::Element; };

template <AnyStream S>
using Like = typename StreamKind<std::remove_const_t<S>>::Like;

template <AnyStream S>
StreamRef RefTo(const S& stream) {
  return StreamKind<S>::Ref(stream);
}

}  // namespace pbricks::detail

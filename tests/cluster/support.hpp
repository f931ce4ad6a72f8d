// Every rank runs every test. They use CHECK, since a rank that left a test early would strand the others.
#pragma once

#include <algorithm>
#include <pbricks/cluster.hpp>

#include "tests/support/provider.hpp"

namespace pbricks::test {

struct World {
  World() noexcept {
    int level = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  }
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World() { MPI_Finalize(); }

  int rank = 0;
  int ranks = 1;
};

inline const World kWorld;

template <class Kernel>
auto OnCluster(Kernel kernel) {
  return ClusterBrick(Strict(std::move(kernel)));
}

/// Small values without a period that a wrong row would hide behind.
template <class T = int>
Stream<T> Sample(const Shape& shape, int seed = 1) {
  Stream<T> values(shape);
  auto state = static_cast<std::uint32_t>(seed);
  for (T& value : values.Edit()) value = static_cast<T>(((state = state * 1664525 + 1013904223) >> 16) % 100);
  return values;
}

template <class T>
DistributedStream<T> Spread(const Stream<T>& values, MPI_Comm communicator = MPI_COMM_WORLD) {
  DistributedStream<T> stream(values.GetShape(), communicator);
  stream.Scatter(values.Read());
  return stream;
}

/// The part of `whole` that this rank holds of `stream`.
template <class T>
std::span<const T> OwnPart(const Stream<T>& whole, const DistributedStream<T>& stream) {
  const std::int64_t first = stream.Size() > 0 ? stream.Size() / stream.GetShape()[0] * stream.FirstRow() : 0;
  return whole.Read().subspan(first, stream.LocalShape().Size());
}

template <class T>
bool Holds(const DistributedStream<T>& stream, const Stream<T>& expected) {
  return stream.GetShape() == expected.GetShape() &&
         std::ranges::equal(stream.ReadLocal(), OwnPart(expected, stream));
}

template <class E = ArgumentError, class Action>
void CheckRefused(const std::string& cause, const Action& action) {
  const std::string message = Thrown<E>(action).what();
  CAPTURE(message, cause);
  CHECK(Contains(message, cause));
}

}  // namespace pbricks::test

// A launch as a careful user of OpenMP writes it: a static schedule with x innermost, restrict pointers, the
// ends of each row peeled off, huge pages that their threads touch first, and an array reduction for atomics.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <span>

// Declared here because libomp may belong to another version of Clang, whose <omp.h> this one does not find.
extern "C" int omp_get_thread_num();
extern "C" int omp_get_num_threads();

#define KERNEL
#define INLINE __attribute__((always_inline)) inline

/// The table is the thread's own.
template <class T>
INLINE void AddAtomically(T* slot, T value) {
  *slot += value;
}

#include "benchmarks/everyday/backends/plain.hpp"

namespace plain {

/// No case reads a neighbour further along its row.
constexpr int kReach = 4;

inline std::shared_ptr<void> Allocate(std::size_t bytes) {
  constexpr std::size_t kHugePage = 2 << 20;
  // Without an offset, equal indices of all streams would share a set of the cache.
  static std::size_t allocations = 0;
  const std::size_t offset = allocations++ % 16 * 4352,
                    whole = ((offset + bytes) / kHugePage + 1) * kHugePage;
  const std::shared_ptr<void> block(std::aligned_alloc(kHugePage, whole), std::free);
  madvise(block.get(), whole, MADV_HUGEPAGE);
  return {block, static_cast<char*>(block.get()) + offset};
}

template <class T>
class Stream {
 public:
  explicit Stream(const Shape& shape) : shape_(shape), data_(Allocate(shape.Size() * sizeof(T))) { Fill({}); }
  Stream(std::span<const T> values, const Shape& shape)
      : shape_(shape), data_(Allocate(values.size_bytes())) {
#pragma omp parallel for
    for (std::size_t i = 0; i < values.size(); ++i) Data()[i] = values[i];
  }

  void Fill(T value) {
    T* data = Data();
#pragma omp parallel for
    for (std::int64_t i = 0; i < shape_.Size(); ++i) data[i] = value;
  }
  std::span<const T> Read() const { return std::span(Data(), shape_.Size()); }
  const Shape& GetShape() const { return shape_; }
  T* Data() const { return static_cast<T*>(data_.get()); }

 private:
  Shape shape_;
  std::shared_ptr<void> data_;
};

/// Runs [begin, end) of one row, and returns its part of the Reduce.
template <class Kernel, class... Params>
[[gnu::noinline]] double RunRow(const Kernel kernel, const Launch<Params...> launch, int z, int y, int begin,
                                int end, typename Params::Element* __restrict... data) {
  constexpr std::index_sequence_for<Params...> kAll;
  double total = 0;
  if (launch.domain.height == 1 || end < 8 * kReach) {
    for (int x = begin; x < end; ++x) launch.Call(kernel, {z, y, x, false, &total}, kAll, data...);
    return total;
  }
#pragma clang loop vectorize(disable) unroll(disable)
  for (int x = -kReach; x < kReach; ++x)
    launch.Call(kernel, {z, y, x < 0 ? end + x : x, false, &total}, kAll, data...);
  for (int x = kReach; x < end - kReach; ++x) launch.Call(kernel, {z, y, x, true, &total}, kAll, data...);
  return total;
}

/// Runs the calling thread's share of the rows, or of the only row.
template <class Kernel, class... Params, class... Pointers>
double RunShare(const Kernel& kernel, const Launch<Params...>& launch, Pointers... data) {
  const Shape& domain = launch.domain;
  const std::int64_t rows = domain.depth * domain.height, count = rows > 1 ? rows : domain.width;
  const int begin = count * omp_get_thread_num() / omp_get_num_threads();
  const int end = count * (omp_get_thread_num() + 1) / omp_get_num_threads();
  if (rows == 1) return RunRow<Kernel, Params...>(kernel, launch, 0, 0, begin, end, data...);
  double total = 0;
  for (int row = begin; row < end; ++row) {
    total += RunRow<Kernel, Params...>(kernel, launch, row / domain.height, row % domain.height, 0,
                                       domain.width, data...);
  }
  return total;
}

}  // namespace plain

namespace everyday {

template <class Kernel, class... Args>
void Run(const Kernel& kernel, Args&&... args) {
  const plain::LaunchFor<Kernel> launch(args...);
  if constexpr (plain::LaunchFor<Kernel>::kReduces) {
    double total = 0;
#pragma omp parallel reduction(+ : total)
    total += plain::RunShare(kernel, launch, plain::PointerTo(args)...);
    *launch.total += total;
  } else {
#pragma omp parallel
    plain::RunShare(kernel, launch, plain::PointerTo(args)...);
  }
}

template <class Kernel, class... Args>
void Queue(const Kernel& kernel, Args&&... args) {
  Run(kernel, args...);
}

template <class Kernel, class T, class... Args>
void RunAtomics(const Kernel& kernel, pb::Stream<T>& table, Args&&... args) {
  const plain::LaunchFor<Kernel> launch(args..., table);
  T* slots = table.Data();
  const std::int64_t count = table.GetShape().Size();
#pragma omp parallel reduction(+ : slots[ : count])
  plain::RunShare(kernel, launch, plain::PointerTo(args)..., slots);
}

template <class First, class Second, class Data>
void RunPipe(const First& first, const Second& second, Data& in, Data& between, Data& out) {
  Run(first, in, between);
  Run(second, between, out);
}

}  // namespace everyday

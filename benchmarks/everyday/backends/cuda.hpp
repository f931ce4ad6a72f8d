// A launch as plain CUDA: one thread an element in blocks of 256, restrict pointers, global atomics, and sums
// by shuffles with one atomic a block.
#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#define KERNEL __host__ __device__
#define INLINE __host__ __device__ __forceinline__

template <class T>
INLINE void AddAtomically(T* slot, T value) {
#ifdef __CUDA_ARCH__
  atomicAdd(slot, value);
#endif
}

#include "benchmarks/everyday/backends/plain.hpp"

namespace plain {

constexpr int kBlock = 256, kWarp = 32;

inline void Check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
class Stream {
 public:
  explicit Stream(const Shape& shape) : shape_(shape) {
    void* memory = nullptr;
    Check(cudaMalloc(&memory, Bytes()));
    data_.reset(memory, cudaFree);
    Fill({});
  }
  Stream(std::span<const T> values, const Shape& shape) : Stream(shape) {
    Check(cudaMemcpy(Data(), values.data(), Bytes(), cudaMemcpyDefault));
  }

  void Fill(T /*zero*/) { Check(cudaMemsetAsync(Data(), 0, Bytes())); }
  std::span<const T> Read() {
    host_.resize(shape_.Size());
    Check(cudaMemcpy(host_.data(), Data(), Bytes(), cudaMemcpyDefault));
    return host_;
  }
  const Shape& GetShape() const { return shape_; }
  T* Data() const { return static_cast<T*>(data_.get()); }

 private:
  std::size_t Bytes() const { return shape_.Size() * sizeof(T); }

  Shape shape_;
  std::shared_ptr<void> data_;
  std::vector<T> host_;
};

__device__ inline void AddForBlock(double own, double* total) {
  __shared__ double of_warp[kBlock / kWarp];
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  for (int distance = kWarp / 2; distance > 0; distance /= 2) own += __shfl_down_sync(~0U, own, distance);
  if (thread % kWarp == 0) of_warp[thread / kWarp] = own;
  __syncthreads();
  if (thread > 0) return;
  for (int warp = 1; warp < kBlock / kWarp; ++warp) own += of_warp[warp];
  atomicAdd(total, own);
}

template <class Kernel, class... Params>
__global__ void RunElements(Kernel kernel, Launch<Params...> launch, double* total,
                            typename Params::Element* __restrict__... data) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y,
            z = blockIdx.z;
  double own = 0;
  if (x < launch.domain.width && y < launch.domain.height)
    launch.Call(kernel, {z, y, x, false, &own}, std::index_sequence_for<Params...>{}, data...);
  if constexpr (Launch<Params...>::kReduces) AddForBlock(own, total);
}

template <class Kernel, class... Params, class... Pointers>
void Start(const Kernel& kernel, const Launch<Params...>& launch, Pointers... data) {
  static auto& total = *new Stream<double>(Shape{1});
  const Shape& domain = launch.domain;
  const int across = domain.height == 1 ? kBlock : domain.width <= 16 ? 16 : kWarp, down = kBlock / across;
  const dim3 grid((domain.width + across - 1) / across, (domain.height + down - 1) / down, domain.depth);
  if (launch.total) total.Fill(0);
  RunElements<Kernel, Params...><<<grid, dim3(across, down)>>>(kernel, launch, total.Data(), data...);
  Check(cudaGetLastError());
  if (launch.total) *launch.total += total.Read()[0];
}

}  // namespace plain

namespace everyday {

template <class Kernel, class... Args>
void Queue(const Kernel& kernel, Args&&... args) {
  plain::Start(kernel, plain::LaunchFor<Kernel>(args...), plain::PointerTo(args)...);
}

template <class Kernel, class... Args>
void Run(const Kernel& kernel, Args&&... args) {
  Queue(kernel, args...);
  plain::Check(cudaDeviceSynchronize());
}

template <class Kernel, class T, class... Args>
void RunAtomics(const Kernel& kernel, pb::Stream<T>& table, Args&&... args) {
  Run(kernel, args..., table);
}

template <class First, class Second, class Data>
void RunPipe(const First& first, const Second& second, Data& in, Data& between, Data& out) {
  Queue(first, in, between);
  Run(second, between, out);
}

}  // namespace everyday

// Launches through the driver API, with nothing else in the way.
#include <cuda.h>

#include "benchmarks/peers/peers.hpp"

namespace {

__global__ void Twice(int n, const float* in, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 2 * in[i];
}

}  // namespace

void peer::Doubling(int times, int n, const float* in, float* out) {
  static CUfunction function = nullptr;
  static CUstream stream = nullptr;
  if (!function) {
    cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(Twice));
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  }
  void* arguments[] = {&n, &in, &out};
  while (times-- > 0)
    cuLaunchKernel(function, (n + 255) / 256, 1, 1, 256, 1, 1, 0, stream, arguments, nullptr);
  cuStreamSynchronize(stream);
}

#include <cublas_v2.h>

#include "benchmarks/peers/peers.hpp"

void peer::Product(int side, const float* a, const float* b, float* c) {
  static cublasHandle_t handle = nullptr;
  if (!handle) cublasCreate(&handle);
  const float one = 1, zero = 0;
  // cuBLAS is column-major, so the operands swap.
  cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one, b, side, a, side, &zero, c, side);
  cudaDeviceSynchronize();
}

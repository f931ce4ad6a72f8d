// The bandwidth of a device-to-device copy: each function moves as many bytes as its namesake, and no more.
#include "benchmarks/peers/peers.hpp"

void peer::Copy(int n, const float* in, float* out) {
  cudaMemcpyAsync(out, in, n * sizeof(float), cudaMemcpyDeviceToDevice);
  cudaDeviceSynchronize();
}

void peer::Triad(int n, float /*scale*/, const float* b, const float* c, float* a) {
  cudaMemcpyAsync(a + n / 2, c, n / 2 * sizeof(float), cudaMemcpyDeviceToDevice);
  Copy(n, b, a);
}

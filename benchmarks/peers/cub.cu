#include <cub/device/device_reduce.cuh>

#include "benchmarks/peers/peers.hpp"

namespace {

/// Device memory that only grows, so that no timed call allocates.
void* Scratch(std::size_t bytes) {
  static void* memory = nullptr;
  static std::size_t capacity = 0;
  if (capacity < bytes) {
    cudaFree(memory);
    cudaMalloc(&memory, capacity = bytes);
  }
  return memory;
}

}  // namespace

void peer::Sum(int n, const float* in, float* host_result) {
  constexpr std::size_t kResultRoom = 256;
  std::size_t bytes = 0;
  cub::DeviceReduce::Sum(nullptr, bytes, in, host_result, n);
  auto* scratch = static_cast<char*>(Scratch(kResultRoom + bytes));
  cub::DeviceReduce::Sum(scratch + kResultRoom, bytes, in, reinterpret_cast<float*>(scratch), n);
  cudaMemcpy(host_result, scratch, sizeof(float), cudaMemcpyDeviceToHost);
}

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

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

/// CUB says how much scratch it needs when given none.
template <class Call>
void RunWithScratch(const Call& call) {
  std::size_t bytes = 0;
  call(nullptr, bytes);
  call(Scratch(bytes), bytes);
  cudaDeviceSynchronize();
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

void peer::Scan(int n, const std::uint32_t* in, std::uint32_t* out) {
  RunWithScratch(
      [&](void* scratch, std::size_t& bytes) { cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, n); });
}

void peer::Histogram(int n, const std::uint8_t* in, int* bins) {
  RunWithScratch([&](void* scratch, std::size_t& bytes) {
    cub::DeviceHistogram::HistogramEven(scratch, bytes, in, bins, 257, 0, 256, n);
  });
}

void peer::Sort(int n, const std::uint32_t* in, std::uint32_t* out) {
  RunWithScratch(
      [&](void* scratch, std::size_t& bytes) { cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, n); });
}

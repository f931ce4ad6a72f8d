// Plain CUDA: one thread an element, in blocks of 256.
#include "benchmarks/peers/peers.hpp"

namespace {

constexpr int kBlock = 256;

template <class Body>
__global__ void Line(int n, Body body) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) body(i);
}

template <class Body>
__global__ void Grid(int side, Body body) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < side && y < side) body(blockIdx.z, y, x);
}

template <class Body>
void RunLine(int n, Body body) {
  Line<<<(n + kBlock - 1) / kBlock, kBlock>>>(n, body);
  cudaDeviceSynchronize();
}

template <class Body>
void RunGrid(int planes, int side, Body body) {
  Grid<<<dim3((side + 31) / 32, (side + 7) / 8, planes), dim3(32, 8)>>>(side, body);
  cudaDeviceSynchronize();
}

__global__ void SumBlocks(int n, const float* in, float* total) {
  __shared__ float partial[kBlock];
  const int i = blockIdx.x * kBlock + threadIdx.x;
  partial[threadIdx.x] = i < n ? in[i] : 0;
  for (int half = kBlock / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(total, partial[0]);
}

}  // namespace

void* peer::Allocate(std::size_t bytes) {
  void* memory = nullptr;
  return cudaMalloc(&memory, bytes) == cudaSuccess ? memory : nullptr;
}

void peer::Free(void* memory) { cudaFree(memory); }

void peer::Transfer(void* to, const void* from, std::size_t bytes) {
  cudaMemcpy(to, from, bytes, cudaMemcpyDefault);
}

void peer::Copy(int n, const float* in, float* out) {
  RunLine(n, [=] __device__(int i) { out[i] = in[i]; });
}

void peer::Triad(int n, float scale, const float* b, const float* c, float* a) {
  RunLine(n, [=] __device__(int i) { a[i] = b[i] + scale * c[i]; });
}

void peer::Sum(int n, const float* in, float* host_result) {
  static auto* const total = static_cast<float*>(Allocate(sizeof(float)));
  cudaMemsetAsync(total, 0, sizeof(float));
  SumBlocks<<<(n + kBlock - 1) / kBlock, kBlock>>>(n, in, total);
  Transfer(host_result, total, sizeof(float));
}

void peer::Mandelbrot(int side, int limit, int* out) {
  const float step = 3.0f / side;
  RunGrid(1, side, [=] __device__(int, int y, int x) { out[y * side + x] = EscapeTime(y, x, step, limit); });
}

void peer::BlackScholes(int n, const float* spot, const float* strike, const float* years, float* call,
                        float* put) {
  RunLine(n, [=] __device__(int i) {
    const auto [call_price, put_price] = PriceOption(spot[i], strike[i], years[i]);
    call[i] = call_price;
    put[i] = put_price;
  });
}

void peer::NBody(int n, const Body* bodies, Vector* out) {
  RunLine(n, [=] __device__(int i) {
    const Body self = bodies[i];
    Vector total{};
    for (int j = 0; j < n; ++j) {
      const Vector pull = Pull(self, bodies[j]);
      total.x += pull.x, total.y += pull.y, total.z += pull.z;
    }
    out[i] = total;
  });
}

void peer::Sobel(int side, const std::uint8_t* in, std::uint8_t* out) {
  RunGrid(1, side, [=] __device__(int, int y, int x) {
    out[y * side + x] =
        EdgeStrength([&](int dy, int dx) { return in[Step(y, dy, side) * side + Step(x, dx, side)]; });
  });
}

void peer::Stencil(int side, const float* in, float* out) {
  RunGrid(side, side, [=] __device__(int z, int y, int x) {
    out[(z * side + y) * side + x] = Diffuse([&](int dz, int dy, int dx) {
      return in[(Step(z, dz, side) * side + Step(y, dy, side)) * side + Step(x, dx, side)];
    });
  });
}

void peer::Transpose(int side, const float* in, float* out) {
  RunGrid(1, side, [=] __device__(int, int y, int x) { out[y * side + x] = in[x * side + y]; });
}

void peer::Product(int side, const float* a, const float* b, float* c) {
  RunGrid(1, side, [=] __device__(int, int y, int x) {
    float total = 0;
    for (int k = 0; k < side; ++k) total += a[y * side + k] * b[k * side + x];
    c[y * side + x] = total;
  });
}

void peer::SparseProduct(int rows, const int* starts, const int* columns, const float* values, const float* x,
                         float* y) {
  RunLine(rows, [=] __device__(int row) {
    float total = 0;
    for (int k = starts[row]; k < starts[row + 1]; ++k) total += values[k] * x[columns[k]];
    y[row] = total;
  });
}

// The buffer is allocated once, so that only the two copies and the kernel are timed.
void peer::HostDoubling(int n, const float* host_in, float* host_out) {
  static float* buffer = nullptr;
  static int capacity = 0;
  if (capacity < n) {
    Free(buffer);
    buffer = static_cast<float*>(Allocate(n * sizeof(float)));
    capacity = n;
  }
  float* data = buffer;
  Transfer(data, host_in, n * sizeof(float));
  RunLine(n, [=] __device__(int i) { data[i] *= 2; });
  Transfer(host_out, data, n * sizeof(float));
}

// Plain CUDA: one thread an edge, with the hardware's atomics.
#include "benchmarks/peers/edge_flux.hpp"

namespace {

__global__ void Sweep(peer::Edges edges, const double* u, double* change) {
  const int e = blockIdx.x * blockDim.x + threadIdx.x;
  if (e >= edges.count) return;
  const int a = edges.ends[2 * e], b = edges.ends[2 * e + 1];
  const double flux = edges.weights[e] * (u[b] - u[a]);
  atomicAdd(change + a, flux);
  atomicAdd(change + b, -flux);
}

}  // namespace

void peer::EdgeFlux(Edges edges, int times, bool clears, const double* u, double* change) {
  if (clears) cudaMemset(change, 0, edges.nodes * sizeof(double));
  for (int time = 0; time < times; ++time) Sweep<<<(edges.count + 255) / 256, 256>>>(edges, u, change);
  cudaDeviceSynchronize();
}

// The three usual ways to add to a mesh's nodes on a CPU. A macro picks one.
#include "benchmarks/peers/edge_flux.hpp"

#include <algorithm>

namespace {

void Sweep(const peer::Edges& edges, const double* u, double* change) {
#ifdef COLORS
#pragma omp parallel
  for (int color = 0; color < edges.colors; ++color) {
#pragma omp for
    for (int e = edges.color_starts[color]; e < edges.color_starts[color + 1]; ++e) {
      const int a = edges.ends[2 * e], b = edges.ends[2 * e + 1];
      const double flux = edges.weights[e] * (u[b] - u[a]);
      change[a] += flux;
      change[b] -= flux;
    }
  }
#elif defined(ATOMICS)
#pragma omp parallel for
  for (int e = 0; e < edges.count; ++e) {
    const int a = edges.ends[2 * e], b = edges.ends[2 * e + 1];
    const double flux = edges.weights[e] * (u[b] - u[a]);
#pragma omp atomic
    change[a] += flux;
#pragma omp atomic
    change[b] -= flux;
  }
#else
  for (int e = 0; e < edges.count; ++e) {
    const int a = edges.ends[2 * e], b = edges.ends[2 * e + 1];
    const double flux = edges.weights[e] * (u[b] - u[a]);
    change[a] += flux;
    change[b] -= flux;
  }
#endif
}

}  // namespace

void peer::EdgeFlux(Edges edges, int times, bool clears, const double* u, double* change) {
  if (clears) std::fill_n(change, edges.nodes, 0);
  for (int time = 0; time < times; ++time) Sweep(edges, u, change);
}

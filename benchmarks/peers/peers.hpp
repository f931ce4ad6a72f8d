// What a peer may implement. Each peer is a module that the benchmark opens at run time, so that it has its
// own compiler and flags, and one that cannot load is only skipped. A GPU peer is given device pointers
// unless the name says host, and returns when the device has finished.
#pragma once

#include <cstddef>
#include <cstdint>

#include "benchmarks/peers/formulas.hpp"

namespace peer {
extern "C" {

void Copy(int n, const float* in, float* out);
void Triad(int n, float scale, const float* b, const float* c, float* a);
void Dot(int n, const float* a, const float* b, float* host_result);
void Sum(int n, const float* in, float* host_result);
void Scan(int n, const std::uint32_t* in, std::uint32_t* out);
void Histogram(int n, const std::uint8_t* in, int* bins);
void Sort(int n, const std::uint32_t* in, std::uint32_t* out);
void Mandelbrot(int side, int limit, int* out);
void BlackScholes(int n, const float* spot, const float* strike, const float* years, float* call, float* put);
void NBody(int n, const Body* bodies, Vector* out);
void Sobel(int side, const std::uint8_t* in, std::uint8_t* out);
void Stencil(int side, const float* in, float* out);
void Transpose(int side, const float* in, float* out);
void Product(int side, const float* a, const float* b, float* c);
void SparseProduct(int rows, const int* starts, const int* columns, const float* values, const float* x,
                   float* y);
/// Launches `times` times, and waits only for the last.
void Doubling(int times, int n, const float* in, float* out);
void HostDoubling(int n, const float* host_in, float* host_out);

/// The widest vectors that a CPU peer was compiled for.
int VectorBits();

// Device memory for every GPU peer, from the "cuda" one. Allocate gives null on failure.
void* Allocate(std::size_t bytes);
void Free(void* memory);
void Transfer(void* to, const void* from, std::size_t bytes);
}
}  // namespace peer

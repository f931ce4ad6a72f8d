// Part of every OpenMP and ISPC peer.
#include "benchmarks/peers/peers.hpp"

int peer::VectorBits() {
#if defined(__AVX512F__)
  return 512;
#elif defined(__AVX2__)
  return 256;
#else
  return 128;
#endif
}

// Clang calls this after a dynamic loop. Only GPUs need it, and an older libomp lacks it.
extern "C" void __kmpc_dispatch_deinit(void* /*place*/, int /*thread*/) {}

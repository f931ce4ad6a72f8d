#include <cblas.h>

#include "benchmarks/peers/peers.hpp"

void peer::Product(int side, const float* a, const float* b, float* c) {
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, side, side, side, 1, a, side, b, side, 0, c, side);
}

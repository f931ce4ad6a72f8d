// The list of cases. A new one is a function in a file beside this one, and a line here.
#pragma once

#include <vector>

#include "benchmarks/everyday/kernels/dense.hpp"
#include "benchmarks/everyday/kernels/further.hpp"
#include "benchmarks/everyday/kernels/grids.hpp"
#include "benchmarks/everyday/kernels/images.hpp"
#include "benchmarks/everyday/kernels/integers.hpp"
#include "benchmarks/everyday/kernels/irregular.hpp"
#include "benchmarks/everyday/kernels/lines.hpp"
#include "benchmarks/everyday/kernels/particles.hpp"
#include "benchmarks/everyday/kernels/variants.hpp"

namespace everyday {

inline std::vector<Case> AllCases() {
  return {
      {"matvec", Matvec<float>},
      {"matvec:double", Matvec<double>},
      {"matvec:int16", Matvec<std::int16_t>},
      {"matvec:while", Matvec<float, RowTimesVectorByWhile>},
      {"matvec:pointers", Matvec<float, RowTimesVectorByPointers>},
      {"matvec-t", MatvecTransposed},
      {"gemm-abt", ProductTransposed},
      {"gemm-double", MatrixProduct<double, 2000, 0>},
      {"gemm-odd", MatrixProduct<float, 1024, 1>},
      {"gemm-odd:int16", MatrixProduct<std::int16_t, 1024, 1>},
      {"gemm-odd:flat", MatrixProduct<float, 1024, 1, ProductByFlatIndices>},
      {"gemm-batched", BatchedProducts},
      {"softmax", Softmax},
      {"layernorm", LayerNorm},
      {"column-sums", ColumnSums<float>},
      {"column-sums:double", ColumnSums<double>},
      {"column-sums:bytes", ColumnSums<Byte, int>},
      {"conv7x7", Convolution<float>},
      {"conv7x7:double", Convolution<double>},
      {"conv7x7:int16", Convolution<std::int16_t>},
      {"conv7x7:swapped", Convolution<float, ConvolveWithSwappedLoops>},
      {"conv7x7:one-loop", Convolution<float, ConvolveInOneLoop>},
      {"conv-layer", ConvolutionLayer},
      {"blur-pipe", SeparableBlur},
      {"median", Median},
      {"grey", Grey},
      {"warp", Warp},
      {"stencil27", Stencil27},
      {"jacobi-small", Jacobi<512>},
      {"jacobi-large", Jacobi<4096>},
      {"stencil-odd", OddStencil<float>},
      {"stencil-odd:double", OddStencil<double, RelaxAnyType<double>>},
      {"stencil-odd:bytes", OddStencil<Byte, RelaxAnyType<Byte>>},
      {"stencil-odd:clamps", OddStencil<float, RelaxWithOwnClamps>},
      {"lbm", LatticeBoltzmann},
      {"cg", ConjugateGradients},
      {"push", Push},
      {"lennard-jones", LennardJones},
      {"weighted-bins", WeightedHistogram<float>},
      {"weighted-bins:double", WeightedHistogram<double>},
      {"deposit", Deposit},
      {"kmeans", KMeans},
      {"search", BinarySearch},
      {"bvh", Bvh},
      {"csr-power", PowerLawCsr<SparseRow>},
      {"csr-power:continue", PowerLawCsr<SparseRowWithContinue>},
      {"monte-carlo", MonteCarlo},
      {"sha256", Sha256},
      {"vary-images", VaryingImages},
      {"vary-gemm", VaryingProducts},
      {"min-plus", MinPlus},
      {"argmax", ArgMax},
      {"max-pool", MaxPool},
      {"fir", Fir},
      {"embedding-bag", EmbeddingBag},
      {"wave", Wave},
      {"fft-pass", FftPass},
      {"blend", Blend},
      {"page-rank", PushRanks},
      {"crc32", Crc32},
  };
}

}  // namespace everyday

// Built by the project's own compiler, beside a file of kernels.
#include <cstdio>

#include "shared_kernel.hpp"

void RunKernels();

int main() {
  std::printf("%s ", RunSharedKernel(pbricks::MulticoreBrick(SharedKernel{})).c_str());
  RunKernels();
}

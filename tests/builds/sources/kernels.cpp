// What every kind of build must get right: the sequential bits, and a fault that names this file.
#include <cstdio>
#include <pbricks/pbricks.hpp>
#include <string>
#include <vector>

#include "shared_kernel.hpp"

namespace pb = pbricks;

static int Steps(int value) {
  int steps = 0;
  for (; value > 1; ++steps) value = value % 2 ? 3 * value + 1 : value / 2;
  return steps;
}

static bool ReportsFault() {
  try {
    std::vector<int> in(2), out(3);
    pb::MulticoreBrick([](pb::GatherStream<int> a, pb::OutputStream<int> b) {
      b.Write(a[b.X()]);
    }).GetResults(in, out);
  } catch (const pb::KernelError& error) {
    return error.Index() == 2 && std::string(error.what()).find("kernels.cpp:") != std::string::npos;
  }
  return false;
}

/// Prints the provider that ran the kernels, or what went wrong.
void RunKernels() {
  const float weights[] = {0.5f, 2, 4};
  const auto kernel = [&](pb::OutputStream<float> out, pb::Reduce<int> total) {
    out.Write(weights[out.X() % 3] * Steps(out.X()));
    total.Sum(out.X());
  };
  std::vector<float> expected(100), actual(100);
  int expected_total = 0, total = 0;
  pb::SeqBrick(kernel).GetResults(expected, expected_total);
  const std::string provider = pb::MulticoreBrick(kernel).GetResults(actual, total).provider;

  if (actual != expected || actual[27] != 55.5f || total != 4950) {
    std::puts("wrong results");
  } else if (!ReportsFault()) {
    std::puts("the fault was not reported with its place");
  } else {
    std::puts(RunSharedKernel(pb::MulticoreBrick(SharedKernel{})) == provider ? provider.c_str()
                                                                              : "mixed providers");
  }
}

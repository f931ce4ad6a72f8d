// Runs one kernel and prints a result and the number of compilations. It is built twice, with the
// same source lines and names, and a helper that differs.
#include <cstdio>
#include <pbricks/pbricks.hpp>
#include <vector>

namespace {

int Helper(int value) { return value * FACTOR; }

}  // namespace

int main() {
  std::vector<int> results(100);
  const auto kernel = [](pbricks::OutputStream<int> out) { out.Write(Helper(out.X())); };
  const pbricks::Report report =
      pbricks::GpuBrick(kernel, {.provider = "cpu", .allow_fallback = false}).GetResults(results);
  std::printf("%d after %d compilations", results[7], report.compilations);
}

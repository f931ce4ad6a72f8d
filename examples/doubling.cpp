// The smallest program: one kernel, run by three bricks.
#include <cstdio>
#include <pbricks/pbricks.hpp>
#include <vector>

namespace pb = pbricks;

int main() {
  const auto twice = [](pb::InputStream<int> in, pb::OutputStream<int> out) { out.Write(2 * in.Current()); };

  const std::vector<int> numbers{1, 2, 3, 4, 5};
  const auto show = [&](const auto& brick) {
    std::vector<int> doubled(numbers.size());
    const pb::Report report = brick.GetResults(numbers, doubled);
    std::printf("%s:", report.provider.c_str());
    for (const int value : doubled) std::printf(" %d", value);
    std::printf("\n");
  };

  show(pb::SeqBrick(twice));        // in order on this thread, where a debugger can follow it
  show(pb::MulticoreBrick(twice));  // as SIMD code on every core
  show(pb::GpuBrick(twice));        // on the best GPU, or on the cores if there is none
}

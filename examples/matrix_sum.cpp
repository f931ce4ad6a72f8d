// Adds two matrices, and in the same pass adds up the elements of the result.
#include <cstdio>
#include <pbricks/pbricks.hpp>
#include <vector>

namespace pb = pbricks;

int main() {
  const auto add = [](pb::InputStream<float> a, pb::InputStream<float> b, pb::OutputStream<float> sum,
                      pb::Reduce<float> total) {
    const float value = a.Current() + b.Current();
    sum.Write(value);
    total.Sum(value);
  };

  // A View gives a shape to memory that you already have.
  const pb::Shape shape{2, 3};
  const std::vector<float> a{1, 2, 3, 4, 5, 6}, b{10, 20, 30, 40, 50, 60};
  std::vector<float> sum(shape.Size());
  float total = 0;
  pb::GpuBrick(add).GetResults(pb::View(a, shape), pb::View(b, shape), pb::View(sum, shape), total);

  std::printf("%g %g %g\n%g %g %g\ntotal %g\n", sum[0], sum[1], sum[2], sum[3], sum[4], sum[5], total);
}

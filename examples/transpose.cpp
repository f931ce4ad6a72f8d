// Transposes a matrix. A GatherStream may be read anywhere, and may have any shape.
#include <cstdio>
#include <pbricks/pbricks.hpp>
#include <vector>

namespace pb = pbricks;

int main() {
  const auto transpose = [](pb::GatherStream<int> in, pb::OutputStream<int> out) {
    out.Write(in(out.X(), out.Y()));
  };

  const pb::Stream<int> wide(std::vector{1, 2, 3, 4, 5, 6}, pb::Shape{2, 3});
  pb::Stream<int> tall(pb::Shape{3, 2});
  pb::GpuBrick(transpose).GetResults(wide, tall);

  const auto values = tall.Read();
  for (int row = 0; row < 3; ++row) std::printf("%d %d\n", values[2 * row], values[2 * row + 1]);

  // With the wrong shape the kernel reads outside its data, which is an exception and not a crash.
  try {
    pb::Stream<int> square(pb::Shape{3, 3});
    pb::GpuBrick(transpose).GetResults(wide, square);
  } catch (const pb::KernelError& error) {
    std::printf("as expected: %s\n", error.what());
  }
}

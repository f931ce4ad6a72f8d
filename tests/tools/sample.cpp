// A binary for the command to look at. It is never run, and the tests name its lines.
#include <pbricks/pbricks.hpp>
#include <vector>

namespace pb = pbricks;

template <class T>
void Double(std::vector<T>& values) {
  pb::GpuBrick([](pb::OutputStream<T> out) { out.Write(2 * out.Current()); }).GetResults(values);
}

int main() {
  std::vector<int> integers(4);
  std::vector<float> floats(4);
  Double(integers);
  Double(floats);
  pb::GpuBrick([&](pb::OutputStream<float> out) { out.Write(integers[0] * 0.1L); }).GetResults(floats);
  int count = 0;
  pb::GpuBrick([&](pb::InputStream<int> in) { count += in.Current(); }).GetResults(integers);
}

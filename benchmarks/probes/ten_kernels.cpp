// Ten kernels, or without the plugin the same ten as plain loops. With no argument it returns at once.
#include <cmath>
#include <utility>
#include <vector>

#ifdef PBRICKS_PLUGIN
#include <pbricks/pbricks.hpp>
#endif

namespace {

template <int Seed>
float Iterate(float value) {
  for (int i = 0; i < 10 + Seed && value < 100; ++i) value = i % 3 ? value * value + Seed : std::sqrt(value);
  return value;
}

template <int Seed>
void Apply(std::vector<float>& values) {
#ifdef PBRICKS_PLUGIN
  pbricks::GpuBrick([](pbricks::OutputStream<float> out) {
    out.Write(Iterate<Seed>(out.Current()));
  }).GetResults(values);
#else
  for (float& value : values) value = Iterate<Seed>(value);
#endif
}

}  // namespace

int main(int argc, char** /*argv*/) {
  if (argc == 1) return 0;
  std::vector<float> values(argc, 1);
  [&]<int... Seeds>(std::integer_sequence<int, Seeds...>) {
    (Apply<Seeds>(values), ...);
  }(std::make_integer_sequence<int, 10>());
  return values[0] > 0 ? 0 : 1;
}

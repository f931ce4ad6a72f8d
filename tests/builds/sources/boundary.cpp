// Passes each kind of text, list and callback between a program and the library.
#include <cstdio>
#include <pbricks/pbricks.hpp>
#include <string>

namespace pb = pbricks;

int main() {
  pb::SetProvider("cpu:0");
  const auto kernel = [](pb::Item item, pb::Reduce<int> sum) { sum.Sum(item.X()); };
  pb::Stream<int> sum(pb::Shape{1});
  double done = 0;
  const pb::Options options{.provider = pb::CurrentProvider(),
                            .progress = [&](double share) { return (done = share) > 0; }};
  const pb::Report report = pb::GpuBrick(kernel, options).Launch(pb::Shape{100}, sum).Wait();
  std::printf("%s %s %s %d", pb::CurrentProvider().c_str(), report.provider.c_str(),
              pb::Devices().back().provider.c_str(), done == 1 ? sum.Read()[0] : -1);
  std::string reason;
  if (!pb::IsAvailable("cpu:7", &reason) && reason.starts_with("'cpu:7' is absent")) std::printf(" absent");
  try {
    pb::SetProvider("abacus");
  } catch (const pb::ArgumentError& error) {
    if (std::string(error.what()).starts_with("'abacus'")) std::puts(" refused");
  }
}

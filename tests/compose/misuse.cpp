// Compositions that must not compile, each with its one message.
#include <pbricks/pbricks.hpp>

using namespace pbricks;

void Compositions(std::vector<int>& ints) {
  const auto kernel = [](InputStream<int>, OutputStream<int>) {};
  const GpuBrick copy(kernel);
  const GpuBrick make([](OutputStream<int>) {});
  const GpuBrick sum([](InputStream<int>, Reduce<int>) {});
  const GpuBrick round([](InputStream<float>, OutputStream<int>) {});
  // expected-error@*:* 2 {{wrap a kernel}}
  PipeBrick(copy, kernel).GetResults(ints, ints);
  ConcurrentBrick(kernel, copy).GetResults(ints, ints, ints, ints);
  // expected-error@*:* {{differ in element type}}
  PipeBrick(copy, round).GetResults(ints, ints);
  // expected-error@*:* {{a stage needs an OutputStream}}
  PipeBrick(sum, copy).GetResults(ints, ints[0], ints);
  // expected-error@*:* {{nothing gives the pipe its domain}}
  PipeBrick(make, sum).GetResults(ints[0]);
  // expected-error@*:* {{one argument for each parameter}}
  PipeBrick(copy, copy).GetResults(ints, ints, ints);
}

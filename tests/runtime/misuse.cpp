// Programs that must not compile, each with its one message.
#include <list>
#include <pbricks/pbricks.hpp>

using namespace pbricks;

void Plain(Item);
struct Unusual {
  std::string text;
};

void Kernels() {
  // expected-error@*:* {{a kernel returns void}}
  SeqBrick([](Item) { return 1; }).GetResults(Shape{1});
  // expected-error@*:* {{call operator must be const}}
  SeqBrick([](Item) mutable {}).GetResults(Shape{1});
  // expected-error@*:* {{no auto parameter}}
  GpuBrick([](auto) {}).GetResults(Shape{1});
  // expected-error@*:* {{wrap a function as}}
  GpuBrick(Plain).GetResults(Shape{1});
  // expected-error@*:* {{needs an Item, OutputStream or InputStream}}
  GpuBrick([](GatherStream<int>) {}).GetResults(std::vector<int>());
  // expected-error@*:* 2 {{in place of a pointer or span}}
  GpuBrick([](Item, const int*) {}).GetResults(Shape{1}, nullptr);
  GpuBrick([](Item, std::span<int>) {}).GetResults(Shape{1}, std::span<int>());
  // expected-error@*:* {{by value or by const reference}}
  GpuBrick([](Item, int&) {}).GetResults(Shape{1}, 1);
  // expected-error@*:* {{constants and elements must be trivially copyable}}
  GpuBrick([](Item, Unusual) {}).GetResults(Shape{1}, Unusual());
  // expected-error@*:* {{a Stream's elements must be trivially copyable}}
  Stream<Unusual> strings;
}

void Arguments(std::vector<int>& ints, const Stream<int>& fixed, Stream<int>& stream, int total, long wide) {
  const GpuBrick copy([](InputStream<int>, OutputStream<int>) {});
  // expected-error@*:* {{one argument for each parameter}}
  copy.GetResults(ints);
  // expected-error@*:* {{element type differs}}
  copy.GetResults(std::vector<float>(), ints);
  // expected-error@*:* {{needs writable data}}
  copy.GetResults(ints, fixed);
  // expected-error@*:* {{takes a Stream, View or contiguous range}}
  copy.GetResults(std::list<int>(), ints);
  // expected-error@*:* {{pass Streams, or call GetResults}}
  copy.Launch(ints, stream);

  const GpuBrick count([](Item, Reduce<int>, int) {});
  // expected-error@*:* {{an Item or GroupArray takes a Shape}}
  count.GetResults(10, total, 1);
  // expected-error@*:* {{takes a writable T variable}}
  count.GetResults(Shape{1}, wide, 1);
  // expected-error@*:* {{reduce into a one-element Stream}}
  count.Launch(Shape{1}, total, 1);
  // expected-error@*:* {{cannot be passed as an integer}}
  count.GetResults(Shape{1}, total, 1.5);
  // expected-error@*:* {{does not convert}}
  count.GetResults(Shape{1}, total, "one");
  // expected-error@*:* {{parameters differ from the AnyBrick's}}
  const AnyBrick<Item> any = copy;
}

void Loops(std::vector<int>& ints) {
  // expected-error@*:* 2 {{takes one to three integers}}
  ForEach(1, [](int, int, int, int) {});
  ForEach(1, [](int) mutable {});
  // expected-error@*:* {{pass one target}}
  ForEach(1, [](int, Reduce<int>) {});
  // expected-error@*:* {{only a brick of one kernel takes a Box}}
  AnyBrick<Item, OutputStream<int>>().GetResults(Box{{0}, {1}}, ints);
}

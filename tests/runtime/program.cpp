// A whole program, for what only a process of its own shows. program.cmake runs it.
#include <cstdio>
#include <pbricks/pbricks.hpp>
#include <vector>

namespace pb = pbricks;

namespace {

constexpr auto kNext = [](pb::InputStream<int> in, pb::OutputStream<int> out) {
  out.Write(in.Current() + 1);
};
constexpr int kSize = 1 << 18;

/// Launches before main starts and after it has returned.
struct Bookends {
  Bookends() {
    brick.GetResults(data, data);
    std::printf("before main %d\n", data.Read()[kSize - 1]);
  }
  Bookends(const Bookends&) = delete;
  Bookends& operator=(const Bookends&) = delete;
  ~Bookends() {
    brick.Launch(data, data);
    std::printf("after main %d\n", data.Read()[kSize - 1]);
    brick.Launch(data, data);
  }

  pb::Stream<int> data{pb::Shape{kSize}};
  pb::AnyBrick<pb::InputStream<int>, pb::OutputStream<int>> brick = pb::MulticoreBrick(kNext);
};

Bookends bookends;

struct Größe {  // NOLINT(readability-identifier-naming): the trace must keep this name
  void operator()(pb::OutputStream<int> out) const { out.Write(0); }
};

void Debugged() {
  std::vector<int> squares(10);
  pb::SeqBrick([](pb::OutputStream<int> out) {
    const int square = out.X() * out.X();
    out.Write(square);  // breakpoint
  }).GetResults(squares);
}

}  // namespace

int main() {
  Debugged();
  std::vector<int> values(3);
  pb::MulticoreBrick(Größe()).GetResults(values);
  for (int round = 0; round < 20; ++round) {
    pb::GpuBrick(kNext, {.provider = "cuda:99"}).GetResults(values, values);
    bookends.brick.Launch(bookends.data, bookends.data);
  }
}

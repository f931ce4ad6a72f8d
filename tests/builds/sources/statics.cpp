// Bricks and streams that outlive main, a launch left pending at exit, and one from a destructor.
#include <cstdio>
#include <pbricks/pbricks.hpp>

namespace pb = pbricks;

struct Last {
  pb::Stream<int> data;
  ~Last();
};

// Made before the first use of the library, so destroyed after anything that the library makes.
static Last last;

static constexpr auto kAddOne = [](pb::OutputStream<int> out) { out.Write(out.Current() + 1); };
static const pb::MulticoreBrick kBrick(kAddOne, {.allow_fallback = false});
static pb::Stream<int> pending(pb::Shape{1 << 20});

Last::~Last() {
  pb::MulticoreBrick(kAddOne).GetResults(data);
  std::printf("%d\n", data.Read()[0]);
}

int main() {
  last.data = pb::Stream<int>(pb::Shape{1 << 20}, 40);
  kBrick.GetResults(last.data);
  static const pb::Event kEvent = kBrick.Launch(pending);
}

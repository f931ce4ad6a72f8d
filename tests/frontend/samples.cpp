// Kernels that are only lowered, never run. This file is built twice.
#include "tests/frontend/samples.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>
#include <pbricks/pbricks.hpp>
#include <span>
#include <string>
#include <vector>

#include "ir/format/stored.hpp"

namespace pbricks::test {

// Weak, since nothing defines them.
[[gnu::weak]] int Elsewhere(int value);
[[gnu::weak, gnu::const]] int PureElsewhere(int value);

namespace {

using In = InputStream<int>;
using Out = OutputStream<int>;

template <class K, class... Params>
ir::Kernel Lower(void (K::* /*call*/)(Params...) const) {
  const detail::StoredKernel* stored = detail::primitive::Describe(&detail::KernelEntry<K, Params...>::Run);
  return ir::Restore({stored->bytes, stored->size});
}

template <class K>
void Add(Samples& samples, const char* name, const K& /*kernel*/) {
  samples[name] = Lower(&K::operator());
}

int counter = 0;
std::atomic<int> shared_counter;
thread_local int per_thread = 0;

template <int Levels>
int Doubling(int v) {
  if constexpr (Levels == 0) {
    return v * v + 1;
  } else {
    return Doubling<Levels - 1>(Doubling<Levels - 1>(v));
  }
}

int Stop(int v) { return v; }
int Indirect(int v) { return 1 + (v > 0 ? Indirect : Stop)(v - 1); }

struct Base {
  virtual ~Base() = default;
  virtual int Get() const { return 1; }
};

void AddPortable(Samples& samples) {
  int limit = 0;
  std::array<int, 12> table{};
  Add(samples, "rows of 64", [](GatherStream<int> rows, Out out) {
    int sum = 0;
    for (int k = 0; k < 64; ++k) sum += rows.data()[out.X() * 64 + k];
    out.Write(sum);
  });
  Add(samples, "copy", [](In in, Out out) { out.Write(in.Current()); });
  Add(samples, "captures",
      [&](In in, Out out) { out.Write(table[in.Current()] + std::min(limit, counter)); });
  Add(samples, "loop", [limit](In in, Out out) {
    int v = in.Current();
    for (int i = 0; i < limit; ++i) {
      const int next = v % 2 == 0 ? v >> 1 : 3 * v + 1;
      if (next == 1) return out.Write(i);
      if (next == 7) continue;
      v = next;
    }
    out.Write(-1);
  });
  Add(samples, "continues", [](GatherStream<int> in, Out out) {
    int at = out.X();
    int count = 0;
    while (at < in.Size()) {
      const int v = in[at++];
      if (v == 0) continue;
      if (v < 0) {
        at += in[at];
        continue;
      }
      count += in[v];
    }
    out.Write(count);
  });
  Add(samples, "counting",
      [](Out out, ScatterStream<float> bins) { std::atomic_ref(bins[out.X() % 8]) += 1; });
  Add(samples, "handing over",
      [](Out out, ScatterStream<int> flags) { out.Write(std::atomic_ref(flags[0]).exchange(1)); });
  Add(samples, "guard", [](In in) {
    if (in.Current() >= 0) return;
    std::fprintf(stderr, "negative: %d\n", in.Current());
    std::abort();
  });
  Add(samples, "stencil", [](In in, Out out) {
    std::array<int, 9> window{};
    for (int dy = -1; dy <= 1; ++dy) {
      for (int dx = -1; dx <= 1; ++dx) window[3 * dy + dx + 4] = in.Neighbor(dy, dx);
    }
    out.Write(*std::max_element(window.begin(), window.end()));
  });
  Add(samples, "shifted", [](GatherStream<int> in, Out out) { out.Write(in[out.X() + 1]); });
}

void AddHarmless(Samples& samples) {
  const std::vector<int> vector;
  const int* pointer = nullptr;
  Add(samples, "vector", [&](Out out) { out.Write(vector.front()); });
  Add(samples, "span", [span = std::span(vector)](Out out) { out.Write(span[out.X()]); });
  Add(samples, "pointer", [pointer](Out out) { out.Write(*pointer); });
  Add(samples, "bound pointer", [pointer](Out out) { out.Write([&value = *pointer] { return value; }()); });
  Add(samples, "allocation", [](Out out) { out.Write(std::vector<int>(out.X() + 1, 3)[out.X() / 2]); });
  Add(samples, "string", [](Out out) { out.Write(std::to_string(out.X()).append("abc").back()); });
  Add(samples, "map", [](Out out) { out.Write(std::map<int, int>{{out.X(), 1}, {2, 3}}.begin()->second); });
  Add(samples, "long double", [](Out out) { out.Write(static_cast<int>(std::sin(out.X() * 1.1L) * 9)); });
  Add(samples, "pure function", [](Out out) { out.Write(PureElsewhere(out.X())); });
  Add(samples, "static", [](Out out) {
    out.Write([] {
      static const int kOnce = Elsewhere(1);
      return kOnce;
    }());
  });
  Add(samples, "large array", [](Out out) {
    std::array<int, 20'000> a{};
    a[out.X()] = 1;
    out.Write(a[out.Y()]);
  });
}

void AddWriting(Samples& samples) {
  int count = 0;
  int* pointer = nullptr;
  std::vector<int> vector;
  const Base base;
  const Base& unknown = base;
  int (*function)(int) = nullptr;
  std::FILE* file = nullptr;
  Add(samples, "counter", [&](In in) { count += in.Current(); });
  Add(samples, "global", [](In in) { counter = in.Current(); });
  Add(samples, "atomic", [](In in) { shared_counter += in.Current(); });
  Add(samples, "through pointer", [pointer](In in) { pointer[in.X()] = 1; });
  Add(samples, "push_back", [&](In in) { vector.push_back(in.Current()); });
  Add(samples, "either", [&](Out out) {
    int own = 0;
    ++(out.X() > 3 ? own : count);
    out.Write(own);
  });
  Add(samples, "write before throw", [&](In in) {
    if (in.Current() < 0) {
      vector.clear();
      throw 1;
    }
  });
  Add(samples, "write after read", [&](In in) { count = vector[in.X()]; });
  Add(samples, "no body", [](In in) { Elsewhere(in.Current()); });
  Add(samples, "file", [file](In in) { std::fputc(in.Current(), file); });
  Add(samples, "stream", [](In in) { std::cout << in.Current(); });
  Add(samples, "random", [](Out out) { out.Write(std::rand()); });  // NOLINT(*-rand*, *-mt-unsafe, cert-*)
  Add(samples, "endless", [](Out out) { out.Write(Indirect(out.X())); });
  Add(samples, "function pointer", [function](Out out) { out.Write(function(1)); });
  Add(samples, "virtual", [&](Out out) { out.Write(unknown.Get()); });
  Add(samples, "thread_local", [](Out out) { out.Write(per_thread); });
  Add(samples, "assembly", [](In /*in*/) { asm volatile("nop"); });
  Add(samples, "catch", [](Out out) {
    try {
      out.Write(std::array{1}.at(out.X()));
    } catch (...) {
      out.Write(0);
    }
  });
  Add(samples, "huge", [](In in, Out out) { out.Write(Doubling<30>(in.Current())); });
}

}  // namespace

const Samples& PBRICKS_SAMPLES() {
  static const Samples kSamples = [] {
    Samples samples;
    AddPortable(samples);
    AddHarmless(samples);
    AddWriting(samples);
    return samples;
  }();
  return kSamples;
}

}  // namespace pbricks::test

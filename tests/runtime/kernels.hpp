// Kernels and data that several of the runtime's tests use.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/support/provider.hpp"

namespace pbricks::test {

using Ints = std::vector<int>;

struct AddOne {
  void operator()(InputStream<int> in, OutputStream<int> out) const { out.Write(in.Current() + 1); }
};

struct Lookup {
  void operator()(InputStream<int> at, GatherStream<int> table, OutputStream<int> out) const {
    out.Write(table[at.Current()]);
  }
};

/// A stencil that reaches further up than down.
struct Smear {
  void operator()(InputStream<int> in, OutputStream<int> out) const {
    out.Write((in.Neighbor(-2, -1) + 2 * in.Neighbor(1, 1) + in.Current()) % 1009);
  }
};

struct Total {
  void operator()(InputStream<int> in, Reduce<std::int64_t> total) const { total.Sum(in.Current()); }
};

/// Compares without printing thousands of values.
inline bool Same(const Ints& a, const Ints& b) { return a == b; }
inline bool Same(const Stream<int>& a, const Ints& b) { return a.ToVector() == b; }
inline bool Same(const Stream<int>& a, const Stream<int>& b) { return a.ToVector() == b.ToVector(); }

}  // namespace pbricks::test

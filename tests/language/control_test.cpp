// Control flow, calls and recursion.
#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

int Factorial(int n) { return n <= 1 ? 1 : n * Factorial(n - 1); }

int Ackermann(int m, int n) {
  if (m == 0) return n + 1;
  return Ackermann(m - 1, n == 0 ? 1 : Ackermann(m, n - 1));
}

int Odd(int n);
int Even(int n) { return n == 0 ? 1 : 2 + Odd(n - 1); }
int Odd(int n) { return n == 0 ? 0 : 3 * Even(n - 1); }

// Sum calls itself as well as Expression, so one stack loop ends up inside another.
int Expression(int n, int weight);
int Sum(int n, int weight) {
  return n < 1 ? weight : Sum(n - 2, weight) + Expression(n - 1, weight + 1) + weight;
}
int Expression(int n, int weight) { return n < 1 ? 1 : Sum(n - 1, weight * 2) - weight + n; }

int Queens(std::array<int, 6>& columns, int row, int size) {
  if (row == size) return 1;
  int solutions = 0;
  for (int column = 0; column < size; ++column) {
    bool is_free = true;
    for (int above = 0; above < row; ++above) {
      is_free = is_free && columns[above] != column && std::abs(columns[above] - column) != row - above;
    }
    columns[row] = column;
    if (is_free) solutions += Queens(columns, row + 1, size);
  }
  return solutions;
}

struct Link {
  const Link* previous;
  int value;
};

int Chain(const Link* previous, int n) {
  const Link link{previous, n * n};
  if (n > 0) return Chain(&link, n - 1) + link.value;
  int digest = 0;
  for (const Link* at = &link; at != nullptr; at = at->previous) digest = digest * 3 + at->value;
  return digest;
}

int Double(int v) { return 2 * v; }
int Negate(int v) { return -v; }
int Square(int v) { return v * v; }

struct Figure {
  Figure() = default;
  Figure(const Figure&) = delete;
  Figure& operator=(const Figure&) = delete;
  virtual ~Figure() = default;
  virtual int Area() const = 0;
};
struct Box : Figure {
  explicit Box(int side) : side(side) {}
  int Area() const override { return side * side; }
  int side;
};
struct Wedge : Figure {
  explicit Wedge(int side) : side(side) {}
  int Area() const override { return side * side / 2; }
  int side;
};

using Function = int (*)(int);
Function Doubler() { return Double; }
Function Chooser() {
  return [](int v) { return (v % 2 == 0 ? Negate : Square)(v); };
}

template <int Links>
int Deep(int v) {
  if constexpr (Links == 0) {
    return Factorial(v % 5);
  } else {
    return Deep<Links - 1>(v + Links) ^ Links;
  }
}

void Increment(InputStream<int> in, OutputStream<int> out) { out.Write(in.Current() + 1); }

TEST_CASE("break, continue and return leave nested loops") {
  RequireMatchesHost(Iota(500), [](int v) {
    int total = 0;
    for (int i = 0; i < v % 9; ++i) {
      const int limit = (v + i) % 7;
      for (int j = 0; j < limit; ++j) {
        if ((v + j) % 5 == 0) continue;
        if ((v ^ j) % 13 == 0) break;
        if (total > 60) return -total;
        total += i + j;
      }
    }
    return total;
  });
}

TEST_CASE("a switch falls through and continues its loop") {
  RequireMatchesHost(Iota(200, -20), [](int v) {
    int total = 0;
    do {
      switch (v % 6) {
        case -2:
        case 0: total += 3; [[fallthrough]];
        case 1: total *= 2; break;
        case 4: continue;
        case 5: return total;
        default: total -= v;
      }
      ++total;
    } while ((v /= 2) != 0);
    return total;
  });
}

TEST_CASE("goto enters a loop in the middle and leaves two at once") {
  RequireMatchesHost(Iota(300), [](int v) {
    int total = 0;
    int round = 0;
    if (v % 3 == 1) goto second;
    if (v % 3 == 2) goto third;
    for (; round < 7; ++round) {
      total += v;
    second:
      while (total % 4 != 0) {
        total += 5;
      third:
        if (++total > 700) goto done;
      }
    }
  done:
    return total * 8 + round;
  });
}

TEST_CASE("destructors run on every way out of a scope") {
  RequireMatchesHost(Iota(100), [](int v) {
    struct Tally {
      int& count;
      ~Tally() { count = count * 2 + 1; }
    };
    int count = 0;
    for (int i = 0; i < v % 11; ++i) {
      const Tally tally{count};
      if (i == v % 3) continue;
      if (i == v % 7) break;
      ++count;
    }
    return count;
  });
}

TEST_CASE("functions recurse") {
  CHECK(Map(std::vector{0, 5, 12}, [](int n) { return Factorial(n); }) == std::vector{1, 120, 479'001'600});
  RequireMatchesHost(Iota(24), [](int v) { return Ackermann(v % 3, v / 3) + Even(v); });
  RequireMatchesHost(Iota(12), [](int n) { return Expression(n, 1) + Sum(n, 2); });
  RequireMatchesHost(Iota(10), [](int n) { return Chain(nullptr, n); });
  const auto queens = [](int size) {
    std::array<int, 6> columns{};
    return Queens(columns, 0, size);
  };
  CHECK(Map(Iota(6, 1), queens) == std::vector{1, 0, 0, 2, 10, 4});
}

TEST_CASE("a lambda recurses through itself and keeps its captures") {
  int step = 3;
  RequireMatchesHost(Iota(40), [&step](int v) {
    const auto count = [&](const auto& self, int n) -> int {
      return n <= 0 ? v : step + self(self, n - step);
    };
    return count(count, v);
  });
}

TEST_CASE("calls go through function pointers") {
  RequireMatchesHost(Iota(60), [](int v) {
    static constexpr std::array<int (*)(int), 3> kSteps = {Double, Negate, Square};
    int (*const chosen)(int) = v % 2 == 0 ? Double : Negate;
    return kSteps[v % 3](chosen(v));
  });
  RequireMatchesHost(Iota(20),
                     [](int v) { return std::function<int(int)>([v](int w) { return v - 2 * w; })(7); });
}

TEST_CASE("an indirect call may give the function for the next") {
  RequireMatchesHost(Iota(12), [](int v) { return std::array{Doubler, Chooser}[v % 3 % 2]()(v); });
}

TEST_CASE("calls go through a table of member functions") {
  struct Machine {
    int Add(int v) const { return v + operand; }
    int Multiply(int v) const { return v * operand; }
    int operand = 3;
  };
  RequireMatchesHost(Iota(6), [machine = Machine()](int v) {
    static constexpr std::array kOperations = {&Machine::Add, &Machine::Multiply};
    return (machine.*kOperations[v % 2])(v);
  });
}

TEST_CASE("a long chain of calls is inlined") {
  RequireMatchesHost(Iota(9), [](int v) { return Deep<120>(v); });
}

TEST_CASE("a store of one byte does not decide a switch on the whole word") {
  RequireMatchesHost(Iota(4), [](int v) {
    unsigned word = 256;
    if (v % 2 == 1) *reinterpret_cast<unsigned char*>(&word) = 1;
    switch (word) {
      case 1: return 10;
      case 257: return 20;
      default: return 30;
    }
  });
}

TEST_CASE("virtual calls reach local objects") {
  RequireMatchesHost(Iota(60), [](int v) {
    const Box box(v);
    const Wedge wedge(v + 1);
    const Figure& figure = v % 3 == 0 ? static_cast<const Figure&>(box) : wedge;
    return figure.Area();
  });
}

TEST_CASE("a function is a kernel") {
  std::vector<int> out(3);
  Strict(Fn<&Increment>{}).GetResults(Iota(3), out);
  CHECK(out == Iota(3, 1));
}

}  // namespace
}  // namespace pbricks::test

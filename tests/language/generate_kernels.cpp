// generate_kernels FILE FIRST_SEED COUNT writes tests that compare random kernels with native code.
// The kernels have no undefined behaviour, and every loop and backward jump burns a bounded fuel.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <random>
#include <string>
#include <string_view>

namespace {

constexpr std::string_view kPrologue = R"(#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include "tests/support/provider.hpp"
using U = std::uint32_t;
using W = std::uint64_t;
struct Cell { std::uint8_t a, b, c; };
struct Record { U x; std::int16_t y; Cell cell; float z; };
static constexpr std::array<std::int16_t, 8> kTable = {3, -1, 4, 1, -5, 9, 2, 6};
static Cell Turn(Cell c, U v) { return {c.b, static_cast<std::uint8_t>(c.c + v), c.a}; }
static U Tree(U v, U n, U* sink) { return n == 0 ? *sink += v : Tree(v / 3, n - 1, sink) * 5 + (v % 2 ? Tree(v + 1, n / 2, &v) : v); }
)";

constexpr std::string_view kLocals = R"(
U u0 = in, u1 = in * 2654435761U, u2 = 7, i0 = 0, i1 = 0, i2 = 0, i3 = 0;
W w = in * 0x9e3779b97f4a7c15;
std::int8_t s = 1;
std::uint16_t h = in;
int fuel = 60;
std::array<U, 4> near = {1, 2, 3, in};
U far[16] = {};
U* p = &u2;
Record r{in, -3, {1, 2, 3}, 0.5F}, q{};
)";

constexpr std::string_view kDigest = R"(
W digest = w + s + h + r.x + r.y + r.cell.a + r.cell.b * 3 + r.cell.c * 5 + q.x + q.cell.c + std::bit_cast<U>(r.z) + *p;
for (const U v : {u0, u1, u2, near[0], near[1], near[2], near[3]}) digest = digest * 31 + v;
for (const U v : far) digest = digest * 31 + v;
return digest;
)";

// In these patterns E is an expression, C a condition, V a variable, S statements, N a small number,
// I a loop's own counter and L a label.
constexpr std::array kVariables = {"u0", "u1", "u2", "w", "s", "h", "*p", "r.x", "r.y", "r.cell.b", "q.x"};
constexpr std::array kLeaves = {"U($V)", "U($V)", "U($V)", "$NU", "in", "i0", "i1", "bias", "0x8000000$NU"};
constexpr std::array kExpressions = {"($E + $E)",
                                     "($E - $E)",
                                     "($E * $E)",
                                     "($E ^ $E)",
                                     "($E & $E)",
                                     "($E | $E)",
                                     "($E / ($E | 1))",
                                     "($E % ($NU + 1))",
                                     "($E << $E % 32)",
                                     "U(int($E) >> $E % 32)",
                                     "U(int($E) / (int($E % 9) + 1))",
                                     "($C ? $E : $E)",
                                     "U($C)",
                                     "near[$E % 4]",
                                     "far[$E % 16]",
                                     "U(kTable[$E % 8])",
                                     "captured[$E % 5]",
                                     "U(std::min($E, $E))",
                                     "U(std::max(int($E), int($E)))",
                                     "std::rotl($E, $N)",
                                     "U(std::popcount($E))",
                                     "U(std::int8_t($E))",
                                     "U(w * $E >> 29)",
                                     "U((unsigned __int128)w * (w + $E) >> 70)",
                                     "U(float($E % 999) * r.z + 2000)",
                                     "U(double($E) / 3.7)"};
constexpr std::array kConditions = {"$E < $E",    "int($E) >= int($E)", "$E % 3 == 0", "($E & 4) != 0",
                                    "($C && $C)", "($C || $C)",         "!($C)",       "p == &u2"};
constexpr std::array kSimpleStatements = {"$V = $E;",
                                          "$V = $E;",
                                          "$V ^= $E;",
                                          "near[$E % 4] += $E;",
                                          "far[$E % 16] = $E;",
                                          "p = $C ? &u1 : &far[$E % 16];",
                                          "p = &near[$E % 4];",
                                          "std::swap(r, q);",
                                          "if ($C) q = r;",
                                          "r.cell = Turn(r.cell, $E);",
                                          "r.z = float(int($E % 64) - 32) / 31;",
                                          "std::memmove(far + $E % 8, far + $E % 8, $E % 8 * 4);",
                                          "{ const U t = Tree($E, $E % 4, p); u0 += t; }",
                                          "if ($C && $E % 8 == 0) return $E;",
                                          "if ($C && --fuel > 0) goto $L;"};
constexpr std::array kBranches = {
    "if ($C) {$S}", "if ($C) {$S} else {$S}",
    "switch ($E % 5) { case 0: $S case 1: $S break; case 3: $S break; default: $S}"};
constexpr std::array kLoops = {"for ($I = 0; $I < $NU; ++$I) { if (--fuel < 0) break; $S}",
                               "for ($I = $E % 6; $I > 0 && --fuel > 0; --$I) {$S}",
                               "while ($C && --fuel > 0) {$S}", "do {$S} while ($C && --fuel > 0);"};
constexpr std::array kJumps = {"if ($C) break;", "if ($C) continue;"};

class Generator {
 public:
  explicit Generator(unsigned seed) : engine_(seed), uses_goto_(seed % 3 == 0) {}

  std::string Body() {
    std::string body;
    for (int i = 0; i < 3; ++i) body += Statements();
    while (labels_ < kLabels) body += Label();
    return body;
  }

 private:
  static constexpr unsigned kLabels = 3;

  // Distributions differ between standard libraries, and a seed must mean one kernel.
  unsigned Below(std::size_t limit) { return engine_() % limit; }

  template <class Patterns>
  std::string Pick(const Patterns& patterns) {
    return Fill(patterns[Below(patterns.size())]);
  }

  std::string Fill(std::string_view pattern) {
    std::string text;
    for (std::size_t at = 0; at < pattern.size(); ++at)
      text += pattern[at] == '$' ? Hole(pattern[++at]) : std::string(1, pattern[at]);
    return text;
  }

  std::string Hole(char kind) {
    switch (kind) {
      case 'V': return Pick(kVariables);
      case 'N': return std::to_string(Below(10));
      case 'I': return "i" + std::to_string(loops_ - 1);
      case 'L': return "l" + std::to_string(Below(kLabels));
      case 'S': return Statements();
      default: return Value(kind == 'C');
    }
  }

  std::string Value(bool is_condition) {
    const bool is_deep = ++expression_depth_ > 3;
    std::string text;
    if (is_condition) {
      text = "(" + (is_deep ? Fill(kConditions[Below(4)]) : Pick(kConditions)) + ")";
    } else {
      text = is_deep || Below(3) == 0 ? Pick(kLeaves) : Pick(kExpressions);
    }
    --expression_depth_;
    return text;
  }

  std::string Label() { return "l" + std::to_string(labels_++) + ":;"; }

  std::string Statement() {
    const unsigned kind = Below(depth_ > 3 ? 6 : 10);
    if (kind == 0 && loops_ > 0) return Pick(kJumps);
    if (kind < 6) return Fill(kSimpleStatements[Below(kSimpleStatements.size() - (uses_goto_ ? 0 : 1))]);
    if (kind < 8) return Pick(kBranches);
    ++loops_;
    std::string text = Pick(kLoops);
    --loops_;
    return text;
  }

  std::string Statements() {
    ++depth_;
    std::string text;
    for (unsigned count = 1 + Below(3); count > 0; --count) {
      if (labels_ < kLabels && Below(8) == 0) text += Label();
      text += Statement() + "\n";
    }
    --depth_;
    return text;
  }

  std::mt19937 engine_;
  bool uses_goto_;
  int depth_ = 0;
  int expression_depth_ = 0;
  int loops_ = 0;
  unsigned labels_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: generate_kernels FILE FIRST_SEED COUNT\n", stderr);
    return 2;
  }
  const unsigned first = std::strtoul(argv[2], nullptr, 10);
  const unsigned count = std::strtoul(argv[3], nullptr, 10);
  std::ofstream file(argv[1]);
  file << kPrologue;
  for (unsigned seed = first; seed < first + count; ++seed) {
    file << "TEST_CASE(\"random kernel " << seed
         << "\") {\nU bias = 11, captured[5] = {8, 0, 99, 5, 1U << 31};\n"
         << "pbricks::test::RequireMatchesHost(pbricks::test::Iota<U>(131), [&](U in) -> W {" << kLocals
         << Generator(seed).Body() << kDigest << "});\n}\n";
  }
  return file.flush() ? 0 : 1;
}

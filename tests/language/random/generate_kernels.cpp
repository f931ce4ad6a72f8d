// generate_kernels FILE FIRST_SEED COUNT writes tests that compare random kernels with native code.
// The kernels have no undefined behaviour, and every loop and backward jump burns a bounded fuel.
// Each has two features. Consecutive seeds go through them in turn, so a small batch has them all.
// Every fourth seed also gives the body of a ForEach.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <random>
#include <string>

#include "tests/language/random/features.hpp"

namespace pbricks::test::random {
namespace {

constexpr unsigned kSeedsPerLoop = 4;

class Generator {
 public:
  explicit Generator(unsigned seed) : engine_(seed), seed_(seed) {}

  std::string KernelTest() {
    const std::size_t first = seed_ % kFeatures.size();
    features_ = {&kIntegers, &kFeatures[first],
                 &kFeatures[(first + 1 + Below(kFeatures.size() - 1)) % kFeatures.size()]};
    return Opening("kernel") + "RequireMatchesHost(Iota<U>(131), [&, copy](U in) -> W {\n" + Function() +
           "});\n}\n";
  }

  std::string LoopTest() {
    const std::size_t first = seed_ / kSeedsPerLoop % 2;
    features_ = {&kIntegers, &kLoopFeatures[first],
                 Below(2) == 0 ? &kLoopFeatures[1 - first] : &kFeatures[Below(kFeatures.size())]};
    return Opening("loop") + "RequireLoopMatchesHost(" + std::to_string(seed_) +
           ", [&](World& world) {\nreturn [&, copy, a = world.a, b = world.b](int index) {\n"
           "world.results[index] = [&](U in) -> W {\n" +
           Function() + "}(index);\n};\n});\n}\n";
  }

 private:
  static constexpr unsigned kLabels = 3;
  static constexpr int kMaxStatements = 16;

  std::string Opening(const std::string& kind) const {
    return "TEST_CASE(\"random " + kind + ' ' + std::to_string(seed_) + ": " +
           std::string(features_[1]->name) + ", " + std::string(features_[2]->name) +
           "\") {\n"
           "Host host; const Settings& settings = host.settings; const Limits& limits = settings; Settings "
           "copy;\n";
  }

  /// The body of a function of `in` that gives a W.
  std::string Function() {
    std::string text;
    for (const Feature* feature : features_) text += std::string(feature->locals) + '\n';
    text += Body() + "W digest = 0;\nfor (const W part : std::initializer_list<W>{";
    for (const Feature* feature : features_) text += std::string(feature->digest) + ", ";
    return text + "}) digest = digest * 31 + part;\nreturn digest;\n";
  }

  // Distributions differ between standard libraries, and a seed must mean one kernel.
  unsigned Below(std::size_t limit) { return engine_() % limit; }

  std::string Pick(const Patterns& patterns) { return Fill(patterns[Below(patterns.size())]); }

  std::string Pick(Patterns Feature::* kind) {
    const Patterns& patterns = features_[Below(features_.size())]->*kind;
    return Pick(patterns.empty() ? kIntegers.*kind : patterns);
  }

  std::string Fill(std::string_view pattern) {
    std::string text;
    for (std::size_t at = 0; at < pattern.size(); ++at)
      text += pattern[at] == '$' ? Hole(pattern[++at]) : std::string(1, pattern[at]);
    return text;
  }

  std::string Hole(char kind) {
    switch (kind) {
      case 'V': return Pick(&Feature::variables);
      case 'N': return std::to_string(Below(10));
      case 'I': return "i" + std::to_string(loops_ - 1);
      case 'L': return "l" + std::to_string(Below(kLabels));
      case 'S': return Statements();
      default: return Value(kind == 'C');
    }
  }

  std::string Value(bool is_condition) {
    const bool is_deep = ++expression_depth_ > 2;
    std::string text;
    if (is_condition) {
      text = "(" + (is_deep ? Fill(kConditions[Below(4)]) : Pick(kConditions)) + ")";
    } else {
      text = is_deep || Below(3) == 0 ? Pick(kLeaves) : Pick(&Feature::expressions);
    }
    --expression_depth_;
    return text;
  }

  std::string Body() {
    std::string body;
    while (statements_ < kMaxStatements / 2) body += Statements();
    while (labels_ < kLabels) body += Label();
    return body + '\n';
  }

  std::string Label() { return "l" + std::to_string(labels_++) + ":;"; }

  std::string Statement() {
    const unsigned kind = Below(depth_ > 3 || ++statements_ > kMaxStatements ? 7 : 10);
    if (kind == 0 && loops_ > 0) return Pick(kJumps);
    if (kind == 1 && seed_ % 3 == 0) return Fill(kGoto);
    if (kind < 7) return Pick(&Feature::statements);
    if (kind < 8 + Below(2)) return Pick(kBranches);
    ++loops_;
    std::string text = Pick(kLoops);
    --loops_;
    return text;
  }

  std::string Statements() {
    ++depth_;
    std::string text;
    for (unsigned count = statements_ > kMaxStatements ? 1 : 1 + Below(3); count > 0; --count) {
      if (labels_ < kLabels && Below(8) == 0) text += Label();
      text += Statement() + "\n";
    }
    --depth_;
    return text;
  }

  std::mt19937 engine_;
  unsigned seed_;
  std::array<const Feature*, 3> features_{};
  int depth_ = 0;
  int expression_depth_ = 0;
  int loops_ = 0;
  int statements_ = 0;
  unsigned labels_ = 0;
};

}  // namespace
}  // namespace pbricks::test::random

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: generate_kernels FILE FIRST_SEED COUNT\n", stderr);
    return 2;
  }
  using namespace pbricks::test::random;
  const unsigned first = std::strtoul(argv[2], nullptr, 10);
  const unsigned count = std::strtoul(argv[3], nullptr, 10);
  std::ofstream file(argv[1]);
  file << "#include \"tests/language/random/loop_prologue.hpp\"\nnamespace pbricks::test::random {\n";
  for (unsigned seed = first; seed < first + count; ++seed) {
    file << Generator(seed).KernelTest();
    if (seed % kSeedsPerLoop == 0) file << Generator(seed).LoopTest();
  }
  file << "}\n";
  return file.flush() ? 0 : 1;
}

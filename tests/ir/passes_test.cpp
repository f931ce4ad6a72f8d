#include "ir/analysis/ranges.hpp"
#include "ir/definitions.hpp"
#include "ir/format/verify.hpp"
#include "ir/passes/narrowing.hpp"
#include "ir/passes/offsets.hpp"
#include "ir/passes/range_folding.hpp"
#include "ir/passes/simplify.hpp"
#include "ir/passes/specialize.hpp"
#include "tests/codegen/random/require.hpp"
#include "tests/ir/support.hpp"

namespace pbricks::ir {
namespace {

constexpr const char* kDeclarations = R"(
  parameter $in gather 4
  parameter $out scatter 4
  parameter $n constant 4
  object @in stream $in align 4
  object @out stream $out align 4
  object @n host $n size 4 align 4
  site !range flatindex $in
  site !assert assert
  site !show print ""
)";

const Facts kShapes{.shapes = {{kDomain, {{100, 1, 1}, 1}}, {0, {{100, 1, 1}, 1}}}};

/// Both sides are simplified last, so `after` says only what the pass itself must do.
template <class Pass>
void RequireRewrite(const Pass& pass, const std::string& before, const std::string& after) {
  Kernel kernel = Parse(kDeclarations + before);
  pass(kernel);
  Verify(kernel);
  Simplify(kernel);
  Kernel expected = Parse(kDeclarations + after);
  Simplify(expected);
  CHECK(Print(kernel) == Print(expected));
}

void RequireSimplified(const std::string& before, const std::string& after) {
  Kernel kernel = Parse(kDeclarations + before);
  Simplify(kernel);
  CHECK(Print(kernel) == Print(Parse(kDeclarations + after)));
}

TEST_CASE("Simplify folds constants, identities and decided branches") {
  RequireSimplified("%a:i32 = add 2, 3\n%b = mul %a, %a\nprint !show %b", "print !show 25:i32");
  RequireSimplified("%i = index\n%a = mul 1, %i\n%b = or %a, 0\nprint !show %b",
                    "%i = index\nprint !show %i");
  RequireSimplified("if false { fault !assert 0 } else { barrier }", "barrier");
  RequireSimplified("check !assert true, 0", "");
}

TEST_CASE("Simplify shares loads only of memory that cannot change") {
  RequireSimplified("%a:i32 = load @in 0\n%b:i32 = load @in 0\nprint !show %a, %b",
                    "%a:i32 = load @in 0\nprint !show %a, %a");
  const std::string reread =
      "%at = index\n%a:i64 = load @out %at\nstore @out %at, %at\n%b:i64 = load @out %at\nprint !show %a, %b";
  RequireSimplified(reread, reread);
}

TEST_CASE("Simplify keeps what floats need") {
  const std::string kept = "%x:f32 = load @in 4\n%y = fadd %x, 0\n%z = fsub %y, %y\nprint !show %z";
  RequireSimplified(kept, kept);
}

TEST_CASE("Simplify drops a loop's unused values, but not the loop") {
  RequireSimplified("%i = index\n%r:i64 = loop ^l (%a = %i) {\n%b = mul %a, %a\ncontinue ^l %b\n}",
                    "loop ^l { continue ^l }");
}

TEST_CASE("Specialize puts in what is known") {
  Facts facts = kShapes;
  facts.values[{2, 0, Type::kI32}] = 7;
  RequireRewrite(
      [&](Kernel& kernel) { Specialize(kernel, facts); },
      "%n:i32 = load @n 0\n%w = extent $in width\n%other = extent $out width\nprint !show %n, %w, %other",
      "%n:i32 = const 7\n%w:i64 = const 100\n%other = extent $out width\nprint !show %n, %w, %other");
}

TEST_CASE("Turning off bounds checks keeps the other checks") {
  const std::string start = "%i = index\n%ok = ult %i, 5\n";
  RequireRewrite(RemoveBoundsChecks, start + "check !range %ok, %i\ncheck !assert %ok, %i",
                 start + "check !assert %ok, %i");
}

TEST_CASE("Ranges remove exactly the checks that cannot fail") {
  const auto checks_left = [](const std::string& body) {
    Kernel kernel = Parse(kDeclarations + ("%x = position x\n%size = extent $in size\n" + body));
    Specialize(kernel, kShapes);
    FoldByRanges(kernel, kShapes, DomainBounds(kShapes));
    Simplify(kernel);
    return Uses(kernel.body, Op::kCheck);
  };
  const std::string check = "\n%ok = ult %at, %size\ncheck !range %ok, %at\n";
  CHECK_FALSE(checks_left("%at = sub 99, %x" + check));
  CHECK(checks_left("%at = add %x, 1" + check));
  CHECK_FALSE(checks_left("%inner = slt %x, 99\nif %inner {\n%at = add %x, 1" + check + "}"));
  CHECK(checks_left("%inner = slt %x, 99\nif %inner {} else {\n%at = add %x, 1" + check + "}"));
  const auto loop = [&](const std::string& test) {
    return "loop ^l (%at:i64 = 0) {\n%done = " + test + " %size, %at\nif %done { break ^l }" + check +
           "%next = add nsw %at, 1\ncontinue ^l %next\n}";
  };
  CHECK_FALSE(checks_left(loop("sle")));
  CHECK(checks_left(loop("slt")));
}

TEST_CASE("Passes keep the meaning of random kernels") {
  for (const std::uint64_t seed : test::Seeds(60)) {
    const auto flaw = [seed](const test::Trial& trial, const test::Result& expected) {
      test::Trial changed = trial;
      const Facts facts = seed % 3 == 0 ? Facts{.size_bits = 31, .stack_limit = trial.facts.stack_limit}
                                        : WithHostValues(trial);
      const Box box = DomainBounds(facts);
      Specialize(changed.kernel, facts);
      for (const bool narrows : {false, true}) {
        Simplify(changed.kernel);
        narrows ? NarrowByRanges(changed.kernel, facts, box) : FoldByRanges(changed.kernel, facts, box);
        Verify(changed.kernel);
        NormalizeOffsets(changed.kernel, facts, box);
        Verify(changed.kernel);
      }
      return Difference(trial, expected, Interpreted(changed));
    };
    test::RequireFlawless(test::GenerateTrial(seed, 20'000), flaw);
  }
}

}  // namespace
}  // namespace pbricks::ir

// Which way the adjoint of each kind of loop and read takes. The random tests check the values.
#include <algorithm>

#include "ir/definitions.hpp"
#include "ir/format/text.hpp"
#include "tests/derivatives/interpreted.hpp"
#include "tests/support/catch.hpp"

namespace pbricks::test {
namespace {

/// `body` has %i, its own offset %at and its own input %x, and gives %y. The table is as long as the domain.
ad::Derivative AdjointOf(const std::string& body) {
  const ir::Kernel kernel = ir::Parse(R"(kernel "k"
    parameter $in input 8
    parameter $table gather 8
    parameter $out output 8
    object @in stream $in align 8
    object @table stream $table align 8
    object @out stream $out align 8
    %i = index
    %at = mul nsw %i, 8
    %x:f64 = load @in %at
  )" + body + "\nstore @out %at, %y");
  const ad::Role active{.active = {{0, ir::Type::kF64}}, .is_fresh = true};
  ad::Question question{{active, active, {.is_seeded = true}}};
  if (ad::Adjoint(kernel, question).wants_shapes)
    question.shapes = {{ir::kDomain, {{100, 1, 1}}}, {1, {{100, 1, 1}}}};
  return ad::Adjoint(kernel, question);
}

bool Uses(const ad::Derivative& derivative, ir::Op op) {
  return std::ranges::any_of(derivative.passes,
                             [op](const ad::Pass& pass) { return ir::Uses(pass.kernel.body, op); });
}

std::string LoopUpTo(const std::string& end, const std::string& trip) {
  return "%y:f64 = loop ^l (%k:i64 = 0, %s = %x) {\n %done = sle " + end +
         ", %k\n if %done { break ^l %s }\n" + trip + "\n %k2 = add nsw %k, 1\n continue ^l %k2, %s2 }";
}

}  // namespace

TEST_CASE("a cheap stencil is reversed in one pass, and a dear one is staged") {
  const std::string read = "%n = neighbor x 1\n %there = mul nsw %n, 8\n %z:f64 = load @in %there\n";
  const ad::Derivative cheap = AdjointOf(read + "%y = fmul %x, %z");
  CHECK(cheap.passes.size() == 1);
  CHECK(cheap.efforts[0] == ad::Effort::kWrites);
  std::string chain = "%z0 = fmul %x, %z\n";
  for (int link = 0; link < 9; ++link)
    chain += "%z" + std::to_string(link + 1) + " = math1 sin %z" + std::to_string(link) + '\n';
  const ad::Derivative dear = AdjointOf(read + chain + "%y = fneg %z9");
  CHECK(dear.passes.size() == 2);
  CHECK(!Uses(cheap, ir::Op::kAtomic));
  CHECK(!Uses(dear, ir::Op::kAtomic));
}

TEST_CASE("a slot that all read is summed, and one that data chooses is summed in integers") {
  const ad::Derivative shared = AdjointOf("%z:f64 = load @table 16\n %y = fmul %x, %z");
  CHECK(Uses(shared, ir::Op::kReduce));
  CHECK(!Uses(shared, ir::Op::kAtomic));
  const ad::Derivative chosen =
      AdjointOf("%j:i64 = ftos %x\n %there = mul nsw %j, 8\n %y:f64 = load @table %there");
  CHECK(Uses(chosen, ir::Op::kAtomic));
  for (const ad::Pass& pass : chosen.passes) {
    CHECK(!ir::Contains(pass.kernel.body, [&](const ir::Instruction& atomic) {
      return atomic.op == ir::Op::kAtomic && IsFloat(pass.kernel.TypeOf(atomic.Result()));
    }));
  }
}

TEST_CASE("a sum over all pairs needs no log and no atomics") {
  const ad::Derivative pairs = AdjointOf(
      "%n = extent $table size\n" +
      LoopUpTo(
          "%n",
          "%there = mul nsw %k, 8\n %z:f64 = load @table %there\n %t = fmul %x, %z\n %s2 = fadd %s, %t"));
  CHECK(!pairs.count);
  CHECK(pairs.passes.size() == 2);
  CHECK(!Uses(pairs, ir::Op::kAtomic));
}

TEST_CASE("only a loop without a small bound has its trips counted") {
  CHECK(!AdjointOf(LoopUpTo("20", "%s2 = fmul %s, %x")).count);
  const ad::Derivative open = AdjointOf(LoopUpTo("%i", "%s2 = fmul %s, %x"));
  CHECK(open.count);
  CHECK(open.record_bytes == 8);
}

}  // namespace pbricks::test

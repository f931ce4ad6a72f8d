// Which way the adjoint of each kind of loop and read takes. The random tests check the values.
#include <algorithm>

#include "ir/definitions.hpp"
#include "ir/format/text.hpp"
#include "ir/format/verify.hpp"
#include "tests/derivatives/interpreted.hpp"
#include "tests/support/catch.hpp"

namespace pbricks::test {
namespace {

/// `body` has %i, its own offset %at and its own input %x, and gives %y.
ad::Derivative AdjointOf(const std::string& body, const ir::Triple& domain = {100, 1, 1},
                         std::int64_t slots = 100) {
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
  question.may_fold = true;
  const ad::Derivative general = ad::Adjoint(kernel, question);
  if (general.wants_shapes || !general.tables.empty())
    question.shapes = {{ir::kDomain, {domain, domain[1] > 1 ? 2 : 1}}, {1, {{slots, 1, 1}}}};
  return ad::Adjoint(kernel, question);
}

bool Uses(const ad::Derivative& derivative, ir::Op op) {
  return std::ranges::any_of(derivative.passes,
                             [op](const ad::Pass& pass) { return ir::Uses(pass.kernel.body, op); });
}

int CountLoops(const ad::Pass& pass) {
  int count = 0;
  ir::Walk(pass.kernel.body, [&](const ir::Instruction& one) { count += one.op == ir::Op::kLoop ? 1 : 0; });
  return count;
}

std::string LoopUpTo(const std::string& end, const std::string& trip, const std::string& result = "%y") {
  return result + ":f64 = loop ^l (%k:i64 = 0, %s = %x) {\n %done = sle " + end +
         ", %k\n if %done { break ^l %s }\n" + trip + "\n %k2 = add nsw %k, 1\n continue ^l %k2, %s2 }";
}

/// A dear way from %z0 to %z9.
std::string Sines() {
  std::string chain;
  for (int link = 0; link < 9; ++link)
    chain += "%z" + std::to_string(link + 1) + " = math1 sin %z" + std::to_string(link) + '\n';
  return chain;
}

}  // namespace

TEST_CASE("a cheap stencil is reversed in one pass, and a dear one is staged") {
  const std::string read = "%n = neighbor x 1\n %there = mul nsw %n, 8\n %z:f64 = load @in %there\n";
  const ad::Derivative cheap = AdjointOf(read + "%y = fmul %x, %z");
  CHECK(cheap.passes.size() == 1);
  CHECK(cheap.efforts[0] == ad::Effort::kWrites);
  const ad::Derivative dear = AdjointOf(read + "%z0 = fmul %x, %z\n" + Sines() + "%y = fneg %z9");
  CHECK(dear.passes.size() == 2);
  CHECK(!Uses(cheap, ir::Op::kAtomic));
  CHECK(!Uses(dear, ir::Op::kAtomic));
}

TEST_CASE("a loop over neighbours is reversed as a plain stencil") {
  const ad::Derivative filter = AdjointOf(LoopUpTo(
      "3", "%n = neighbor x %k\n %there = mul nsw %n, 8\n %z:f64 = load @in %there\n %s2 = fadd %s, %z"));
  CHECK(filter.passes.size() == 1);
  CHECK(filter.temporaries.empty());
}

TEST_CASE("a stencil stays one where another read needs the shapes") {
  const ad::Derivative both = AdjointOf(R"(%width = extent domain width
    %row = neighbor y -3
    %column = neighbor x 3
    %start = mul nsw %row, %width
    %n = add nsw %start, %column
    %there = mul nsw %n, 8
    %z:f64 = load @in %there
    %line = position y
    %its = mul nsw %line, 8
    %w:f64 = load @table %its
    %y = fmul %z, %w)",
                                        {50, 40, 1});
  CHECK(!Uses(both, ir::Op::kAtomic));
  CHECK(both.efforts[0] == ad::Effort::kWrites);
}

TEST_CASE("a dear factor that all neighbours share is all that is staged") {
  const std::string sum = LoopUpTo(
      "6", "%n = neighbor x %k\n %there = mul nsw %n, 8\n %z:f64 = load @in %there\n %s2 = fadd %s, %z",
      "%z0");
  const ad::Derivative layer = AdjointOf(sum + '\n' + Sines() + "%y = fneg %z9");
  REQUIRE(layer.temporaries.size() == 1);
  CHECK(layer.temporaries[0].element_size == 8);
}

TEST_CASE("a slot finds its readers in a nest of loops") {
  const std::string row = R"(%s2:f64 = loop ^row (%c:i64 = 0, %t = %s) {
    %ends = sle 3, %c
    if %ends { break ^row %t }
    %above = mul nsw %k, 10
    %shift = add nsw %above, %c
    %j = add nsw %i, %shift
    %there = mul nsw %j, 8
    %z:f64 = load @table %there
    %t2 = fadd %t, %z
    %c2 = add nsw %c, 1
    continue ^row %c2, %t2
  })";
  CHECK(!Uses(AdjointOf(LoopUpTo("3", row), {100, 1, 1}, 200), ir::Op::kAtomic));
}

TEST_CASE("slots with very many readers are summed in parts") {
  const ad::Derivative model = AdjointOf(
      LoopUpTo("1000", "%there = mul nsw %k, 8\n %z:f64 = load @table %there\n %s2 = fma %z, %x, %s"),
      {1 << 20, 1, 1}, 1000);
  CHECK(!Uses(model, ir::Op::kAtomic));
  CHECK(std::ranges::any_of(model.passes, [](const ad::Pass& pass) {
    return pass.domain.folded.value_or(ir::Extents{}).Size() >= 100'000;
  }));
}

TEST_CASE("the weights of a neuron are summed in copies, so that each does not repeat the neuron's sum") {
  std::string trip = "%row = mul nsw %k, 80\n %sum0 = fneg %x\n";
  for (int weight = 0; weight < 10; ++weight) {
    const std::string n = std::to_string(weight);
    trip.append("%at" + n).append(" = add nsw %row, " + std::to_string(8 * weight));
    trip.append("\n %w" + n).append(":f64 = load @table %at" + n);
    trip.append("\n %sum" + std::to_string(weight + 1))
        .append(" = fma %w" + n)
        .append(", %x, %sum" + n)
        .append("\n");
  }
  const auto keeps_copies = [&](const std::string& rest) {
    const ad::Derivative layer = AdjointOf(LoopUpTo("20", trip + rest), {1 << 16, 1, 1}, 200);
    return std::ranges::any_of(layer.passes, [](const ad::Pass& pass) {
      return std::ranges::count(pass.kernel.objects, 200 * 8, &ir::Object::size) > 0;
    });
  };
  CHECK(keeps_copies("%fired = math1 tanh %sum10\n %s2 = fadd %s, %fired"));
  CHECK(!keeps_copies("%s2 = fadd %s, %sum10"));
}

TEST_CASE("workers keep copies of a small table that data indexes, but not of a large one") {
  const std::string lookup = "%j:i64 = ftos %x\n %there = mul nsw %j, 8\n %y:f64 = load @table %there";
  CHECK(!Uses(AdjointOf(lookup, {1 << 20, 1, 1}, 50), ir::Op::kAtomic));
  CHECK(Uses(AdjointOf(lookup, {1 << 20, 1, 1}, 500), ir::Op::kAtomic));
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
  // The elements and the slots each have a pass, and another for repairs.
  CHECK(pairs.passes.size() == 4);
  CHECK(!Uses(pairs, ir::Op::kAtomic));
}

TEST_CASE("a guard that stays may test a product whose guard went") {
  const ad::Derivative masked = AdjointOf(LoopUpTo("100", R"(%there = mul nsw %k, 8
    %z:f64 = load @table %there
    %is_near = slt %k, %i
    %weight = select %is_near, %x, 0
    %wave = math1 sin %z
    %t = fmul %wave, %weight
    %s2 = fadd %s, %t)"));
  REQUIRE(masked.passes.size() == 4);
  for (const ad::Pass& pass : masked.passes) CHECK_NOTHROW(ir::Verify(pass.kernel));
}

TEST_CASE("only a loop with active loads and without a small bound has its trips counted") {
  const std::string trip =
      "%j:i64 = ftos %s\n %there = mul nsw %j, 8\n %z:f64 = load @table %there\n %s2 = fmul %s, %z";
  CHECK(!AdjointOf(LoopUpTo("20", trip)).count);
  const ad::Derivative open = AdjointOf("%m:i64 = ftos %x\n" + LoopUpTo("%m", trip));
  CHECK(open.count);
  CHECK(open.record_bytes == 8);
  const ad::Derivative closed = AdjointOf(LoopUpTo("%i", "%s2 = fmul %s, %x"));
  CHECK(!closed.count);
  CHECK(CountLoops(closed.passes[0]) == 1);
}

TEST_CASE("a dear sum whose result the reversal needs runs once") {
  const std::string trip =
      "%there = mul nsw %k, 8\n %z:f64 = load @table %there\n %d = fsub %x, %z\n %t = sqrt %d\n %s2 = fadd "
      "%s, %t";
  CHECK(CountLoops(AdjointOf(LoopUpTo("100", trip, "%sum") + "\n%y = math1 sin %sum").passes[0]) == 1);
}

TEST_CASE("a slot of a periodic stencil or of a window visits just its readers") {
  const ad::Derivative periodic = AdjointOf(
      "%next = add nsw %i, 1\n %j = urem %next, 100\n %there = mul nsw %j, 8\n %y:f64 = load @table %there");
  CHECK(!Uses(periodic, ir::Op::kAtomic));
  CHECK(!Uses(periodic, ir::Op::kLoop));
  CHECK(periodic.temporaries.empty());
  const ad::Derivative window =
      AdjointOf("%m:i64 = ftos %x\n" + LoopUpTo("%m",
                                                "%j = add nsw %i, %k\n %there = mul nsw %j, 8\n"
                                                "%z:f64 = load @table %there\n %s2 = fadd %s, %z"));
  CHECK(!Uses(window, ir::Op::kAtomic));
  // That finds the longest window, at which the slots' loops end.
  CHECK(Uses(window, ir::Op::kReduce));
}

TEST_CASE("a column that one element runs through is added to in place") {
  const ad::Derivative columns =
      AdjointOf(LoopUpTo("20",
                         "%row = mul nsw %k, 100\n %j = add nsw %row, %i\n %there = mul nsw %j, 8\n"
                         "%z:f64 = load @table %there\n %s2 = fmul %s, %z"));
  CHECK(columns.passes.size() == 1);
  CHECK(!Uses(columns, ir::Op::kAtomic));
}

}  // namespace pbricks::test

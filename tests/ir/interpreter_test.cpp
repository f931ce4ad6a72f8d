#include "ir/analysis/interpreter.hpp"

#include <cfenv>

#include "ir/builder.hpp"
#include "ir/evaluate.hpp"
#include "ir/format/literal.hpp"
#include "tests/codegen/random/values.hpp"
#include "tests/ir/support.hpp"

namespace pbricks::ir {
namespace {

using Ints = std::vector<std::int64_t>;

/// A launch whose parameter 0 is an output of i64, which gets the body's %result.
struct Launch {
  Launch(const Extents& domain, const std::string& declarations, const std::string& body)
      : kernel(Parse("parameter $out output 8\nobject @out stream $out align 8\n" + declarations +
                     "\n%i = index\n" + body + "\n%own = mul %i, 8\nstore @out %own, %result")),
        out(domain.Size(), -1) {
    invocation.facts.shapes[kDomain] = domain;
    invocation.memory.push_back(std::as_writable_bytes(std::span(out)));
  }
  Outcome Run() const { return Interpret(kernel, invocation); }

  Kernel kernel;
  Ints out;
  Invocation invocation;
};

Extents Row(std::int64_t length) { return {{length, 1, 1}, 1}; }

/// The value of one instruction, as text.
std::string Value(const std::string& instruction) {
  const Kernel kernel = Parse("%x:" + instruction);
  std::vector<Bits> operands;
  for (std::size_t i = 0; i + 1 < kernel.body.size(); ++i) operands.push_back(kernel.body[i].a);
  const auto bits = Evaluate(kernel, kernel.body.back(), operands);
  return bits ? PrintLiteral(kernel.registers.back(), *bits) : "unknown";
}

TEST_CASE("Integer instructions wrap at their own width and never trap") {
  CHECK(Value("i8 = add 127, 1") == "-128");
  CHECK(Value("i8 = umulhigh 200, 200") == "-100");
  CHECK(Value("i64 = umulhigh -1, -1") == "-2");
  CHECK(Value("i16 = srem -7, 2") == "-1");
  CHECK(Value("i16 = udiv -7, 2") == "32764");
  CHECK(Value("i16 = ashr -8, 2") == "-2");
  CHECK(Value("i16 = clz 0") == "16");
  CHECK(Value("i8 = ctz 0") == "8");
  CHECK(Value("i32 = sext true:bool") == "-1");
  CHECK(Value("bool = slt 255:i8, 0") == "true");
  CHECK(Value("i64 = sdiv 0x8000000000000000, -1") != "unknown");
  CHECK(Value("i32 = urem 1, 0") != "unknown");
  CHECK(Value("i64 = neighbor x 1") == "unknown");
}

TEST_CASE("Float instructions round once") {
  CHECK(Value("f16 = fadd 2048, 1") == "2048");
  CHECK(Value("f16 = fadd 2048, 3") == "2052");
  CHECK(Value("f16 = ftof 2049.0000001:f64") == "2050");
  CHECK(Value("f16 = ftof 65520:f32") == "inf");
  CHECK(Value("f16 = fmul 0x0003, 0.5") == PrintLiteral(Type::kF16, 2));
  CHECK(Value("f32 = fma 4097, 4097, 1e-30") == "16785410");
  CHECK(Value("f32 = utof 0x8000008000000001:i64") == PrintLiteral(Type::kF32, 0x5f000001));
  CHECK(Value("f32 = roundeven 2.5") == "2");
  CHECK(Value("f32 = roundaway -2.5") == "-3");
  CHECK(Value("f64 = fmin nan, 3") == "3");
  CHECK(Value("bool = fne nan:f32, nan") == "true");
  CHECK(Value("i64 = ftou 1e19:f64") == PrintLiteral(Type::kI64, 10'000'000'000'000'000'000U));
  CHECK(Value("f32 = math2 pow 2, 10") == "1024");
}

TEST_CASE("Evaluation ignores the caller's rounding mode and keeps it") {
  std::fesetround(FE_UPWARD);
  const Bits sum = Combine(Combiner::kAdd, Type::kF32, 0x3f800000, 1);
  const int mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(sum == 0x3f800000);
  CHECK(mode == FE_UPWARD);
}

TEST_CASE("Combine agrees with the builder's expansion and has the builder's identity") {
  test::Random random(2);
  for (int round = 0; round < 600; ++round) {
    const auto type = static_cast<Type>(random.Between(1, 7));
    const auto combiner = static_cast<Combiner>(random.Below(IsFloat(type) ? 4 : 9));
    const auto draw = [&] {
      if (!IsFloat(type) || random.Percent(50)) return test::RandomBits(random, type);
      return *ParseLiteral(type, random.Pick({"0", "-0", "nan", "inf"}));
    };
    const Bits left = draw();
    const Bits right = draw();
    CAPTURE(type, combiner, left, right);
    Kernel kernel;
    kernel.sites.push_back({.kind = SiteKind::kPrint});
    Builder builder(kernel, kernel.body);
    const Regs sides = {builder.Const(type, left), builder.Const(type, right)};
    builder.Do(Op::kPrint, {builder.Combine(combiner, sides[0], sides[1])});
    const Outcome outcome = Interpret(kernel, {.facts = {.shapes = {{kDomain, Row(1)}}}});
    REQUIRE(outcome.prints.at(0).values[0] == Combine(combiner, type, left, right));
    REQUIRE(Combine(combiner, type, Identity(combiner, type), left) == left);
  }
}

TEST_CASE("Loop parameters change at once, and a break leaves several constructs") {
  Launch launch(Row(8), "", R"(
    %result:i64 = block ^done {
      loop ^next (%a:i64 = 0, %b:i64 = 1, %n = %i) {
        %finished = eq %n, 0
        if %finished { break ^done %a }
        %sum = add %a, %b
        %fewer = sub %n, 1
        continue ^next %b, %sum, %fewer
      }
      break ^done -1
    })");
  launch.Run();
  CHECK(launch.out == Ints{0, 1, 1, 2, 3, 5, 8, 13});
}

TEST_CASE("A box limits the elements, and neighbours stop at the domain's edge") {
  Launch launch({{3, 3, 1}, 2}, "",
                "%x = neighbor x 1\n%y = neighbor y -2\n%tens = mul %y, 10\n%result = add %tens, %x");
  launch.invocation.box = Box{{0, 1, 0}, {3, 2, 1}};
  launch.Run();
  CHECK(launch.out == Ints{-1, -1, -1, 1, 2, 2, -1, -1, -1});
}

TEST_CASE("Host objects follow references") {
  std::array<std::int64_t, 2> table{5, 6};
  std::array<void*, 2> closure{nullptr, table.data()};
  Launch launch(Row(2), "parameter $c closure 16\nobject @t host $c size 16 align 8 via 8",
                "%at = mul %i, 8\n%result:i64 = load @t %at");
  launch.invocation.memory.push_back(std::as_writable_bytes(std::span(closure)));
  launch.Run();
  CHECK(launch.out == Ints{5, 6});
}

TEST_CASE("A fault stops its element, and the lowest is reported with the reductions and prints") {
  Launch launch(Row(5), "parameter $sum reduce 8\nsite !odd assert\nsite !say print \"%ld\"", R"(
    %low = and %i, 1
    %even = eq %low, 0
    %result = mul %i, 10
    check !odd %even, %result
    reduce $sum add %result
    print !say %i)");
  const Outcome outcome = launch.Run();
  CHECK(launch.out == Ints{0, -1, 20, -1, 40});
  CHECK(outcome.fault == Outcome::Event{1, 0, {10}});
  CHECK(outcome.reductions.at({1, Combiner::kAdd}).value == 60);
  CHECK(outcome.prints == std::vector<Outcome::Event>{{0, 1, {0}}, {2, 1, {2}}, {4, 1, {4}}});
}

TEST_CASE("An access without meaning is an error") {
  const auto load = [](const std::string& offset) {
    Launch(Row(1), "object @p private size 16 align 8", "%result:i64 = load @p " + offset).Run();
  };
  test::RequireRejectionOf([&] { load("16"); }, "offset 16 is outside an object of 16 bytes");
  test::RequireRejectionOf([&] { load("-8"); }, "offset -8 is outside");
  test::RequireRejectionOf([&] { load("4"); }, "misaligned");
}

TEST_CASE("Groups meet at barriers and collectives") {
  const auto run = [](const std::string& body) {
    Launch launch(Row(8), "parameter $g groupitem\nparameter $a grouparray 8\nobject @a group $a align 8",
                  body);
    launch.invocation.facts.shapes[1] = Row(4);
    launch.invocation.facts.shapes[2] = Row(1);
    launch.invocation.sub_group_size = 2;
    launch.Run();
    return launch.out;
  };
  CHECK(run("%old = atomic @a add 0, %i\nbarrier\n%result:i64 = load @a 0") ==
        Ints{6, 6, 6, 6, 22, 22, 22, 22});
  CHECK(run("%result = groupreduce max %i") == Ints{3, 3, 3, 3, 7, 7, 7, 7});
  CHECK(run("%result = inclusivescan add %i") == Ints{0, 1, 3, 6, 4, 9, 15, 22});
  CHECK(run("%result = exclusivescan add %i") == Ints{0, 0, 1, 3, 0, 4, 9, 15});
  CHECK(run("%result = broadcast %i, 2") == Ints{2, 2, 2, 2, 6, 6, 6, 6});
  CHECK(run("%lane = lane\n%other = xor %lane, 1\n%result = shuffle %i, %other") ==
        Ints{1, 0, 3, 2, 5, 4, 7, 6});
  CHECK(run("%vote = slt 2, %i\n%result = ballot %vote") == Ints{0, 0, 2, 2, 3, 3, 3, 3});
  test::RequireRejectionOf(
      [&] { run("%result = localposition x\n%some = ne %result, 1\nif %some { barrier }"); },
      "element 1, `barrier`");
}

}  // namespace
}  // namespace pbricks::ir

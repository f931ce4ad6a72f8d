#include "ir/format/text.hpp"

#include "ir/format/literal.hpp"
#include "ir/format/verify.hpp"
#include "tests/codegen/random/oracle.hpp"
#include "tests/codegen/random/values.hpp"
#include "tests/ir/support.hpp"

namespace pbricks::ir {
namespace {

using test::Rejection;
using test::RequireRejection;

TEST_CASE("The shorthand of the text form expands to the canonical text") {
  const Kernel kernel = Parse(R"(
    parameter $in input 4   ; a comment
    object @in stream $in align 4
    %i = index
    %offset = mul nsw %i, 4
    %x:f32 = load @in align 1 %offset
    %total:f32 = loop ^again (%sum = %x, %n:i8 = 255) {
      %done = flt 1e3, %sum
      if %done { break ^again 0.1 }
      continue ^again %x, %n
    })");
  CHECK(Print(kernel) == R"(parameter $0 input 4
object @0 stream $0 align 4
%0:i64 = index
%1:i64 = const 4
%2:i64 = mul nsw %0, %1
%3:f32 = load @0 align 1 %2
%4:i8 = const -1
%5:f32 = loop ^0 (%6:f32 = %3, %7:i8 = %4) {
  %8:f32 = const 1000
  %9:bool = flt %8, %6
  if ^1 %9 {
    %10:f32 = const 0.1
    break ^0 %10
  }
  continue ^0 %3, %7
}
)");
}

TEST_CASE("Random kernels survive the text form") {
  for (const std::uint64_t seed : test::Seeds(60)) {
    const std::string text = Print(test::GenerateTrial(seed, 10'000).kernel);
    REQUIRE(Print(Parse(text)) == text);
  }
}

TEST_CASE("Literals keep every bit") {
  test::Random random(1);
  for (int round = 0; round < 4000; ++round) {
    const auto type = static_cast<Type>(round % 8);
    const Bits bits = random.Percent(50) ? Truncate(random.Next(), type) : test::RandomBits(random, type);
    REQUIRE(ParseLiteral(type, PrintLiteral(type, bits)) == bits);
  }
  CHECK(PrintLiteral(Type::kF32, 0x80000000) == "-0");
  CHECK(PrintLiteral(Type::kF32, 0x7fc00001) == "0x7fc00001");
  CHECK(PrintLiteral(Type::kF16, 0xfc00) == "-inf");
}

TEST_CASE("Any bytes survive in a string") {
  Kernel kernel;
  for (int byte = 0; byte < 256; ++byte) kernel.name += static_cast<char>(byte);
  kernel.reach = Reach::kNative;
  kernel.obstacle = "\"\n}; \\";
  kernel.obstacle_location = {"a b\\", -3};
  CHECK(Parse(Print(kernel)) == kernel);
}

TEST_CASE("A parse error names its line") {
  RequireRejection("\n\n%a = frobnicate", "line 3: expected an opcode");
  RequireRejection("%a = add %b, 1", "line 1: \"%b\" is not defined");
  RequireRejection("%a = index\n%a = index", "line 2: \"%a\" is already defined");
  RequireRejection("%a = add 1, 2", "type of \"1\" is unknown");
  RequireRejection("%a:i8 = const 256", "no value of type i8");
  RequireRejection("%a:i8 = const -129", "no value of type i8");
  RequireRejection("%a = position w", "x, y or z");
  RequireRejection("block {\n", "line 2: expected \"}\"");
  RequireRejection("}", "expected an instruction");
  RequireRejection("kernel \"open", "expected a string");
  RequireRejection("kernel \"\\zz\"", "expected a string");
}

TEST_CASE("The verifier checks types") {
  RequireRejection("%a = index\n%b:i32 = add %a, %a", "line 2: `%1:i32 = add %0, %0`: i32 is the wrong type");
  RequireRejection("%a:f32 = add 1, 2", "wrong type");
  RequireRejection("%a = eq true:bool, false", "wrong type");
  RequireRejection("%a:i32 = add 1", "wrong number of operands");
  RequireRejection("index", "wrong number of results");
  RequireRejection("%a:i64 = trunc 1:i32", "must narrow");
  RequireRejection("%a:i32 = zext 1:i32", "must widen");
  RequireRejection("%a:f32 = ftof 1:f32", "must change");
  RequireRejection("%a:f64 = bitcast 1:i32", "must keep the width");
  RequireRejection("%a:f16 = math1 sin 1", "32 and 64 bits");
  RequireRejection("%a:f32 = math1 pow 1", "another number of operands");
  RequireRejection("%a:i32 = and nsw 1, 2", "nsw");
}

TEST_CASE("The verifier checks scopes, labels and terminators") {
  RequireRejection("block {\n%a = index\n}\n%b = add %a, 1",
                   "line 4: `%2:i64 = add %0, %1`: an operand is not in scope");
  RequireRejection("%a:i32 = block ^b { break ^b %a }", "not in scope");
  RequireRejection("if true { %a = index } else { %b = add %a, 1 }", "not in scope");
  RequireRejection("loop ^l (%i:i32 = 0) { break ^l }\n%j = add %i, 1", "not in scope");
  RequireRejection("block ^b {}\nblock { break ^b }", "no enclosing construct");
  RequireRejection("block ^b { continue ^b }", "no loop");
  RequireRejection("%a:i32 = block {}", "do not match");
  RequireRejection("loop ^l (%i:i32 = 0) { continue ^l 1:i64 }", "do not match");
  RequireRejection("loop (%i:i32 = 0:i8) { barrier }", "first values");
  RequireRejection("loop { barrier }", "does not end in a terminator");
  RequireRejection("block ^b {\nbreak ^b\nbarrier\n}", "line 2: `break ^0`: instructions follow");
}

TEST_CASE("The verifier checks declarations and their uses") {
  RequireRejection("object @p private align 3", "object 0: its alignment");
  RequireRejection("object @p private size -1", "its size");
  RequireRejection("object @s stream", "needs a parameter");
  RequireRejection("parameter $c constant 4\nobject @s stream $c", "no stream");
  RequireRejection("parameter $i input 4\nobject @s stream $i\nobject @t stream $i", "already has an object");
  RequireRejection("object @c constant \"abcd\"\nstore @c 0, 1:i32", "read-only");
  RequireRejection("object @p private size 8\n%a:i8 = atomic @p add 0, 1", "32 and 64 bits");
  RequireRejection("object @p private size 8\n%a:f32 = atomic @p umin 0, 1", "unsigned order");
  RequireRejection("object @p private size 8\n%a:i8 = load @p align 6 0", "no power of two");
  RequireRejection("parameter $i input 4\nreduce $i add 1:i32", "no reduction");
  RequireRejection("site !p print \"\"\nfault !p 0", "wrong kind");
  RequireRejection("reach native \"why\" \"how\"\nbarrier", "has no body");
}

TEST_CASE("The verifier refuses what no text can express") {
  Kernel kernel =
      Parse("object @p private size 4\n%a:i8 = const 1\n%b = add %a, %a\nblock {}\nblock {}\nstore @p 0, %b");
  const int flaw = GENERATE(range(0, 9));
  CAPTURE(flaw);
  switch (flaw) {
    case 0: kernel.body[0].a = 256; break;
    case 1: kernel.body[1].operands[0] = kNoReg; break;
    case 2: kernel.body[1].results = kernel.body[0].results; break;
    case 3: kernel.body[1].b = 1; break;
    case 4: kernel.body[1].parameters = {kernel.NewRegister(Type::kI8)}; break;
    case 5: kernel.body[3] = kernel.body[2]; break;
    case 6: kernel.body[2].regions.clear(); break;
    case 7: kernel.labels = 1; break;
    default: kernel.body.back().a = 1;
  }
  CHECK_THROWS_AS(Verify(kernel), InvalidKernel);
  CHECK_FALSE(Print(kernel).empty());
}

TEST_CASE("Nesting is bounded") {
  CHECK(Rejection([] { Parse(test::NestedBlocks(kMaxNesting)); }).empty());
  RequireRejection(test::NestedBlocks(50 * kMaxNesting), "nest too deeply");
}

}  // namespace
}  // namespace pbricks::ir

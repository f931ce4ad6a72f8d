#include "ir/analysis/counters.hpp"
#include "ir/passes/guards.hpp"
#include "ir/passes/runs.hpp"
#include "ir/passes/staging.hpp"
#include "tests/cpu/texts.hpp"

namespace pbricks::test {
namespace {

/// The guard's answer for x from 0 to `last_x`, where every extent is 10. Nothing if the check stayed.
std::optional<bool> Passes(const std::string& body, std::int64_t last_x) {
  ir::Kernel kernel = KernelOf(body);
  const ir::Guard guard = GuardChecks(kernel);
  if (ir::Uses(kernel.body, ir::Op::kCheck)) return std::nullopt;
  kernel.body.clear();
  ir::Builder builder(kernel, kernel.body);
  const ir::Reg zero = builder.I64(0);
  builder.Do(ir::Op::kCheck,
             {guard.Emit(builder, {zero, zero, zero}, {builder.I64(last_x), zero, zero}), zero});
  ir::Walk(kernel.body, [](ir::Instruction& extent) {
    if (extent.op == ir::Op::kExtent) extent = {.a = 10, .results = extent.results};
  });
  Simplify(kernel);
  return kernel.body.empty();
}

const std::string kCheck = "\n%ok = ult %at, %size\ncheck !range %ok, %at\n";
const std::string kTerm = "%term:f32 = const 1";

TEST_CASE("A guard passes exactly while no element would fail") {
  const auto requires_up_to = [](const std::string& body, std::int64_t last_x) {
    CAPTURE(body);
    CHECK(Passes(body, last_x) == true);
    CHECK(Passes(body, last_x + 1) == false);
  };
  requires_up_to("%at = add %x, 2" + kCheck, 7);
  requires_up_to("%at = sub 5, %x" + kCheck, 5);
  requires_up_to("%at = udiv %x, %n" + kCheck, 99);
  requires_up_to("%w:i32 = trunc %x\n%m = mul %w, 3\n%at:i64 = zext %m" + kCheck, 3);
  requires_up_to(Summing("4", "%at = add %x, %k" + kCheck + kTerm), 6);
  requires_up_to(Summing("%x", "%at = add %k, 0" + kCheck + kTerm), 10);
  requires_up_to("loop ^k (%k:i64 = 6) {\n%at = add %x, %k" + kCheck +
                     "%next = add %k, -3\n%end = slt %next, 0\nif %end { break ^k }\ncontinue ^k %next\n}",
                 3);
  // In 32 bits this comes back into range, which no interval shows.
  CHECK(Passes("%w:i32 = trunc %x\n%m = mul %w, 1073741824\n%at:i64 = sext %m" + kCheck, 4) == false);
}

TEST_CASE("A check stays where a guard could fail without cause") {
  CHECK_FALSE(Passes("%inner = slt 0, %x\nif %inner {\n%at = add %x, -1" + kCheck + "}", 5));
  CHECK_FALSE(Passes(Summing("%x", "%at = sub %x, %k" + kCheck + kTerm), 5));
  CHECK_FALSE(Passes("%at:i64 = load @a %x" + kCheck, 5));
}

TEST_CASE("A counter is found however its loop is spelt") {
  const auto trips = [](const std::string& first, const std::string& step, const std::string& stays) {
    const ir::Kernel kernel =
        KernelOf("loop ^k (%k:i32 = " + first + ") {\n%next = add %k, " + step + "\n%more = " + stays +
                 "\nif %more {} else { break ^k }\ncontinue ^k %next\n}");
    const ir::Definitions definitions(kernel);
    const auto counter = FindCounter(kernel.body.back(), kernel, definitions);
    return counter ? ConstantTrips(*counter, definitions).value_or(0) : 0;
  };
  CHECK(trips("0", "1", "slt %k, 7") == 7);
  CHECK(trips("1", "2", "ule %k, 7") == 4);
  CHECK(trips("0", "1", "ne %next, 7") == 6);
  CHECK(trips("7", "-1", "sle 0, %k") == 8);
  CHECK(trips("7", "-1", "ule 0, %k") == 0);
  CHECK(trips("7", "-2", "ult 0, %k") == 0);
  CHECK(trips("9", "1", "ne %k, 7") == 0);
  CHECK(trips("0", "2", "ne %k, 7") == 0);
}

TEST_CASE("A loop along a row gets a forerunner whose loads come first") {
  ir::Kernel kernel = KernelOf("%row = mul nsw %x, 4000\n" +
                               Summing("%n",
                                       "%ok = ult %k, %size\ncheck !range %ok, %k\n%column = mul nsw %k, "
                                       "8\n%at = add nsw %row, %column\n%term:f32 = load @a %at") +
                               kWriteTotal);
  CHECK(CountRowAccesses(kernel) == 1);
  RunAlongRows(kernel, 16);
  CHECK(Tidy(kernel) == R"(
%0:i64 = position x
%1:i64 = extent $0 width
%2:i64 = extent $0 size
%3:i64 = const 4000
%4:i64 = mul nsw %0, %3
%5:f32 = const 0
%6:i64 = const 0
%7:i64 = const 1
%8:i64 = const 1152921504606846974
%9:i64 = const 2305843009213693948
%10:i64 = add %1, %8
%11:bool = ule %10, %9
%12:i64 = select %11, %1, %6
%13:i64 = smax %12, %6
%14:i64 = const 2
%15:i64 = udiv %13, %14
%16:i64 = mul %15, %14
%17:f32, %18:i64 = loop ^0 (%19:f32 = %5, %20:i64 = %6) {
  %21:bool = slt %20, %16
  if ^1 %21 {
  } else {
    break ^0 %19, %20
  }
  %22:i64 = add nsw %20, %7
  %23:bool = ult %20, %2
  %24:bool = ult %22, %2
  %25:bool = and %23, %24
  if ^2 %25 {
  } else {
    break ^0 %19, %20
  }
  %26:i64 = const 8
  %27:i64 = mul nsw %20, %26
  %28:i64 = mul nsw %22, %26
  %29:i64 = add nsw %4, %27
  %30:i64 = add nsw %4, %28
  %31:f32 = load @0 %29
  %32:f32 = load @0 %30
  %33:i64 = add nsw %20, %14
  %34:f32 = fadd %19, %31
  %35:f32 = fadd %34, %32
  continue ^0 %35, %33
}
%36:f32 = loop ^3 (%37:f32 = %17, %38:i64 = %18) {
  %39:bool = slt %38, %1
  if ^4 %39 {
  } else {
    break ^3 %37
  }
  %40:bool = ult %38, %2
  check !0 %40, %38
  %41:i64 = const 8
  %42:i64 = mul nsw %38, %41
  %43:i64 = add nsw %4, %42
  %44:f32 = load @0 %43
  %45:f32 = fadd %37, %44
  %46:i64 = add nsw %38, %7
  continue ^3 %45, %46
}
%47:i64 = index
%48:i64 = const 4
%49:i64 = mul nsw %47, %48
store @2 %49, %36
)");
  CHECK(CountRowAccesses(KernelOf(Summing("%n", Loading("term", "a", "%k", "%x")))) == 0);
}

TEST_CASE("A column that every row reads is copied, and the row is not") {
  ir::Kernel kernel = KernelOf(
      Summing("9", Loading("p", "a", "%y", "%k") + Loading("q", "b", "%k", "%x") + "%term = fmul %p, %q") +
      kWriteTotal);
  ir::Kernel cramped = kernel;
  const ir::Region filling = StageColumns(kernel, 1, 36);
  kernel.body.insert(kernel.body.begin(), filling.begin(), filling.end());
  CHECK(Tidy(kernel) == R"(
%0:i64 = const 0
%1:i64 = const 9
%2:i64 = const 1
loop ^0 (%3:i64 = %0) {
  %4:bool = sle %1, %3
  if ^1 %4 {
    break ^0
  }
  %5:i64 = const 4000
  %6:i64 = mul nsw %3, %5
  %7:i64 = position x
  %8:i64 = const 4
  %9:i64 = mul nsw %7, %8
  %10:i64 = add nsw %6, %9
  %11:f32 = load @1 %10
  %12:i64 = mul %3, %8
  store @4 %12, %11
  %13:i64 = add nsw %3, %2
  continue ^0 %13
}
%14:i64 = position y
%15:f32 = const 0
%16:f32 = loop ^2 (%17:f32 = %15, %18:i64 = %0) {
  %19:bool = slt %18, %1
  if ^3 %19 {
  } else {
    break ^2 %17
  }
  %20:i64 = const 4000
  %21:i64 = mul nsw %14, %20
  %22:i64 = const 4
  %23:i64 = mul nsw %18, %22
  %24:i64 = add nsw %21, %23
  %25:f32 = load @0 %24
  %26:i64 = mul %18, %22
  %27:f32 = load @4 %26
  %28:f32 = fmul %25, %27
  %29:f32 = fadd %17, %28
  %30:i64 = add nsw %18, %2
  continue ^2 %29, %30
}
%31:i64 = index
%32:i64 = const 4
%33:i64 = mul nsw %31, %32
store @2 %33, %16
)");
  CHECK(StageColumns(cramped, 1, 35).empty());
}

TEST_CASE("A gather that an outer loop repeats is copied before it") {
  const auto nest = [](const std::string& trip) {
    return KernelOf("loop ^c (%c:i64 = 0) {\n%done = sle %n, %c\nif %done { break ^c }\n" +
                    Summing("9", trip) + kWriteTotal + "%step = add nsw %c, 1\ncontinue ^c %step\n}");
  };
  ir::Kernel kernel = nest(Loading("term", "a", "%x", "%k"));
  CHECK(StageRepeatedGathers(kernel, 1000) == 1);
  CHECK(Tidy(kernel) == R"(
%0:i64 = position x
%1:i64 = extent $0 width
%2:i64 = const 0
%3:bool = slt %2, %1
if ^0 %3 {
  %4:i64 = const 9
  %5:i64 = const 1
  loop ^1 (%6:i64 = %2) {
    %7:bool = sle %4, %6
    if ^2 %7 {
      break ^1
    }
    %8:i64 = const 4000
    %9:i64 = mul nsw %0, %8
    %10:i64 = const 4
    %11:i64 = mul nsw %6, %10
    %12:i64 = add nsw %9, %11
    %13:f32 = load @0 %12
    %14:i64 = mul %6, %10
    store @4 %14, %13
    %15:i64 = add nsw %6, %5
    continue ^1 %15
  }
}
loop ^3 (%16:i64 = %2) {
  %17:bool = sle %1, %16
  if ^4 %17 {
    break ^3
  }
  %18:f32 = const 0
  %19:f32 = loop ^5 (%20:f32 = %18, %21:i64 = %2) {
    %22:i64 = const 9
    %23:bool = slt %21, %22
    if ^6 %23 {
    } else {
      break ^5 %20
    }
    %24:i64 = const 4
    %25:i64 = mul %21, %24
    %26:f32 = load @4 %25
    %27:f32 = fadd %20, %26
    %28:i64 = const 1
    %29:i64 = add nsw %21, %28
    continue ^5 %27, %29
  }
  %30:i64 = index
  %31:i64 = const 4
  %32:i64 = mul nsw %30, %31
  store @2 %32, %19
  %33:i64 = const 1
  %34:i64 = add nsw %16, %33
  continue ^3 %34
}
)");
  for (const std::string& trip :
       {"%r = add %x, %c\n" + Loading("term", "a", "%r", "%k"), Loading("term", "sums", "%x", "%k"),
        "%at = add %k, 0" + kCheck + Loading("term", "a", "%x", "%k")}) {
    kernel = nest(trip);
    CHECK(StageRepeatedGathers(kernel, 1000) == 0);
  }
}

}  // namespace
}  // namespace pbricks::test

#include "ir/analysis/counters.hpp"
#include "ir/passes/guards.hpp"
#include "ir/passes/runs.hpp"
#include "ir/passes/simplify.hpp"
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

TEST_CASE("Only a loop along the element's own row is made to run") {
  CHECK(CountRowAccesses(KernelOf(Summing("%n", Loading("term", "a", "%x", "%k")))) == 1);
  CHECK(CountRowAccesses(KernelOf(Summing("%n", Loading("term", "a", "%k", "%x")))) == 0);
}

TEST_CASE("A column is copied only if it fits") {
  ir::Kernel kernel = KernelOf(Summing("9", Loading("term", "b", "%k", "%x")) + kWriteTotal);
  CHECK(StageColumns(kernel, 1, 35).empty());
  CHECK_FALSE(StageColumns(kernel, 1, 36).empty());
}

TEST_CASE("A gather is copied only if every trip around it reads the same, and none can fault") {
  const auto copies = [](const std::string& trip) {
    ir::Kernel kernel =
        KernelOf("loop ^c (%c:i64 = 0) {\n%done = sle %n, %c\nif %done { break ^c }\n" + Summing("9", trip) +
                 kWriteTotal + "%step = add nsw %c, 1\ncontinue ^c %step\n}");
    return StageRepeatedGathers(kernel, 1000);
  };
  CHECK(copies(Loading("term", "a", "%x", "%k")) == 1);
  CHECK(copies("%r = add %x, %c\n" + Loading("term", "a", "%r", "%k")) == 0);
  CHECK(copies(Loading("term", "sums", "%x", "%k")) == 0);
  CHECK(copies("%at = add %k, 0" + kCheck + Loading("term", "a", "%x", "%k")) == 0);
}

}  // namespace
}  // namespace pbricks::test

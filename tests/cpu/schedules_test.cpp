// Each kind of kernel gets the schedule and the code that were made for it.
#include "codegen/compile.hpp"
#include "codegen/dispatch.hpp"
#include "codegen/pipeline.hpp"
#include "ir/definitions.hpp"
#include "tests/cpu/texts.hpp"

namespace pbricks::test {
namespace {

using codegen::Program;

Program Lowered(const std::string& body, std::optional<ir::Extents> domain) {
  codegen::Request request{.facts = {.size_bits = 27}};
  if (domain)
    request.facts.shapes = {{ir::kDomain, *domain}, {0, {{1000, 1000, 1}, 2}}, {1, {{1000, 1000, 1}, 2}}};
  return Lower(KernelOf(body), codegen::CpuTarget("x86-64-v4"), request);
}

const std::string kCheckK = "%ok = ult %k, %size\ncheck !range %ok, %k\n";

std::string Product(const std::string& axis) {
  return Summing("%n", kCheckK + Loading("p", "a", axis, "%k") + Loading("q", "b", "%k", "%x") +
                           "%term = fmul %p, %q") +
         kWriteTotal;
}

TEST_CASE("A product gets register tiles at any size, and while its shape is unknown") {
  CHECK(Print(Lowered(Product("%y"), {{{960, 960, 1}, 2}}).schedule) ==
        "workers=64 tile=1x6x1 block=64x512x1");
  CHECK(Print(Lowered(Product("%y"), {{{959, 961, 1}, 2}}).schedule) ==
        "workers=64 tile=1x6x1 block=64x512x1 masked");
  CHECK(Print(Lowered(Product("%y"), {{{16, 16, 1}, 2}}).schedule) == "workers=16 tile=1x8x1 block=16x512x1");
  CHECK(Print(Lowered(Product("%y"), std::nullopt).schedule) ==
        "workers=64 tile=1x6x1 guarded block=64x512x1 masked");
  CHECK(Print(Lowered(Product("%z"), {{{64, 1, 96}, 3}}).schedule) == "workers=64 tile=1x1x6 block=64x1x512");
}

TEST_CASE("A loop along rows gathers nothing where they end with a whole run") {
  const Program program =
      Lowered(Summing("64", Loading("term", "a", "%x", "%k")) + kWriteTotal, {{{992, 1, 1}}});
  CHECK(program.schedule.run == 64);
  const std::string assembly = EmitAssembly(program);
  CHECK(assembly.find("unpck") != std::string::npos);
  CHECK(assembly.find("gather") == std::string::npos);
}

TEST_CASE("A loop that fills a row of its own has its vectors along that row") {
  const auto filling = [](const std::string& length) {
    return Lowered("loop ^k (%k:i64 = 0) {\n%more = slt %k, " + length + "\nif %more {} else { break ^k }\n" +
                       Loading("v", "a", "%x", "%k") +
                       "%square = fmul %v, %v\nstore @sums %v_at, %square\n%next = add nsw %k, 1\ncontinue "
                       "^k %next\n}\n",
                   std::nullopt);
  };
  const Program program = filling("%n");
  CHECK(program.workers == 1);
  CHECK(EmitAssembly(program).find("vmulps") != std::string::npos);
  CHECK(filling("3").workers > 1);
}

TEST_CASE("One lane takes a loop whose rows would evict each other, or that goes through a row of indices") {
  const auto lanes = [](const std::string& trip) {
    return Lowered(Summing("1000", "%k_at = mul nsw %k, 4\n" + trip) + kWriteTotal, {{{992, 1, 1}}}).workers;
  };
  const auto in_place = [](const std::string& pitch) {
    return "%row = mul nsw %x, " + pitch +
           "\n%at = add nsw %row, %k_at\n%term:f32 = load @sums %at\nstore @sums %at, %sum";
  };
  CHECK(lanes(in_place("4000")) > 1);
  CHECK(lanes(in_place("4096")) == 1);

  const std::string both = Loading("p", "a", "%x", "%k") + Loading("q", "b", "%x", "%k");
  CHECK(lanes(both + "%term = fmul %p, %q") > 1);
  CHECK(lanes(both + "%at:i64 = ftos %q\n%v:f32 = load @a %at\n%term = fmul %p, %v") == 1);
}

TEST_CASE("A long filter runs without its test for the edge, away from that edge") {
  const std::string trip = "%inside = sle %k, %x\n%term:f32 = if ^tap %inside {\n%back = sub nsw %x, %k\n" +
                           Loading("v", "a", "0:i64", "%back") + "break ^tap %v\n} else { break ^tap 0 }";
  CHECK(Lowered(Summing("300", trip) + kWriteTotal, {{{1'000'000, 1, 1}}}).schedule.halo.low[0] == 512);
}

TEST_CASE("An output near the cache's size is tried with and without the cache") {
  const auto ways = [](std::int64_t elements) {
    std::string letters;
    for (const codegen::Schedule& schedule :
         Lowered("%total:f32 = const 1\n" + kWriteTotal, {{{elements, 1, 1}}}).proposals)
      letters += schedule.streamed ? 's' : 'c';
    return letters.substr(0, 2);
  };
  CHECK(ways(1 << 16) == "cc");
  CHECK(ways(1 << 22) == "cs");
  CHECK(ways(1 << 24) == "sc");
}

TEST_CASE("Kernels of different cost cut one domain alike") {
  const ir::Extents domain{{512, 512, 1}, 2};
  Program program = Lowered("%total:f32 = stof %y\n" + kWriteTotal, domain);
  for (const double cost : {5, 40, 300}) {
    program.workload.cost = cost;
    CHECK(PlanDispatches(program, domain, {.end = domain.lengths})[0].teams == ir::Triple{1, 64, 1});
  }
  program.workload.cost = 0.5;
  CHECK(PlanDispatches(program, domain, {.end = domain.lengths})[0].TeamCount() == 1);
  CHECK(PlanDispatches(program, domain, {.end = domain.lengths}, true)[0].teams == ir::Triple{1, 64, 1});
}

TEST_CASE("Only a stream whose old values nobody looks at may be copied for each thread") {
  const std::string update = "%bin = and %x, 60\n%old:f32 = atomic @sums add %bin, 1\n";
  const Program tallying = Lowered(Summing("3", update + "%term:f32 = const 1") + kWriteTotal, std::nullopt);
  REQUIRE(tallying.tallies.size() == 1);
  CHECK(tallying.tallies[0].per_element == 3);
  const Program looking = Lowered(update + "%total = fneg %old\n" + kWriteTotal, std::nullopt);
  CHECK(looking.tallies.empty());
  CHECK(looking.hints.unshared.size() == 1);
}

}  // namespace
}  // namespace pbricks::test

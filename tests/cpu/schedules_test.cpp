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

TEST_CASE("A lane takes all the channels of a pixel, however they are spelled") {
  const auto interleaving = [](const std::string& place, const ir::Extents& domain) {
    return Lowered(place + Loading("total", "a", "%channel", "%pixel") + kWriteTotal, domain).schedule.tile;
  };
  const std::string on_axes = "%channel = add %x, 0\n%pixel = add %y, 0\n";
  CHECK(interleaving(on_axes, {{3, 960, 1}, 2}) == ir::Triple{3, 1, 1});
  CHECK(interleaving(on_axes, {{12, 960, 1}, 2}) == ir::Triple{12, 1, 1});
  CHECK(interleaving("%channel = urem %x, 3\n%pixel = udiv %x, 3\n", {{2880, 1, 1}}) == ir::Triple{3, 1, 1});
  CHECK(interleaving("%channel = and %x, 3\n%pixel = lshr %x, 2\n", {{3840, 1, 1}}) == ir::Triple{4, 1, 1});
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

TEST_CASE("A row may be moved towards its end, or keep its last value, with vectors along it") {
  const auto run_of = [](const std::string& trip) {
    const std::string body =
        "%row = mul nsw %x, 4000\nloop ^k (%k:i64 = 0, %last:f32 = 0) {\n%more = slt %k, 900\n"
        "if %more {} else { break ^k }\n%up = mul nsw %k, 4\n%down = sub nsw 3600, %up\n" +
        trip + "\n%next = add nsw %k, 1\ncontinue ^k %next, %v\n}\n";
    const codegen::Schedule schedule = Lowered(body, {{{992, 1, 1}}}).schedule;
    return schedule.workers == 1 ? schedule.run : 0;
  };
  const auto moving = [](const std::string& way) {
    return "%from = add nsw %row, " + way +
           "\n%v:f32 = load @sums %from\n%to = add nsw %from, 4\nstore @sums %to, %v";
  };
  CHECK(run_of(moving("%down")) == 64);
  CHECK(run_of(moving("%up")) == 0);
  CHECK(
      run_of(
          "%at = add nsw %row, %up\n%v:f32 = load @a %at\n%step = fsub %v, %last\nstore @sums %at, %step") ==
      64);
}

TEST_CASE("A correlation of integers tries vectors along its loop, and first if it has few elements") {
  const std::string body =
      "%total:i32 = loop ^k (%sum:i32 = 0, %k:i64 = 0) {\n%more = slt %k, 900\nif %more {} else { break ^k "
      "%sum }\n"
      "%place = add nsw %x, %k\n%at = mul nsw %place, 4\n%v:i32 = load @a %at\n%new = add %sum, %v\n"
      "%next = add nsw %k, 1\ncontinue ^k %new, %next\n}\n" +
      kWriteTotal;
  const auto is_along = [](const codegen::Schedule& schedule) {
    return schedule.workers == 1 && schedule.run > 0;
  };
  CHECK(is_along(Lowered(body, {{{17, 1, 1}}}).schedule));
  const Program many = Lowered(body, {{{900'000, 1, 1}}});
  CHECK(many.workers > 1);
  CHECK(std::ranges::any_of(many.proposals, is_along));
}

TEST_CASE("One lane takes a kernel that does little but move the bytes of long records") {
  const auto lanes = [](int bytes) {
    std::string body = "%record = mul nsw %x, " + std::to_string(bytes) + "\n";
    for (int byte = 0; byte < bytes; ++byte) {
      const std::string n = std::to_string(byte);
      body.append("%at" + n)
          .append(" = add nsw %record, " + n)
          .append("\n%v" + n)
          .append(":i8 = load @a %at" + n);
      body.append("\nstore @sums %at" + n).append(", %v" + n).append("\n");
    }
    return Lowered(body, {{{992, 1, 1}}}).workers;
  };
  CHECK(lanes(48) == 1);
  CHECK(lanes(12) > 1);
}

TEST_CASE("A vector that was loaded is updated under a mask, without a branch") {
  const auto tests_of_masks = [](const std::string& from) {
    const std::string body = "%at = mul nsw %x, 4\n%v:i32 = load @" + from +
                             " %at\n%is_seven = eq %v, 7\nif %is_seven { store @sums %at, 0:i32 }\n";
    const std::string assembly = EmitAssembly(Lowered(body, {{{992, 1, 1}}}));
    int count = 0;
    for (std::size_t at = 0; (at = assembly.find("kortest", at + 1)) != std::string::npos;) ++count;
    return count;
  };
  CHECK(tests_of_masks("sums") < tests_of_masks("a"));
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

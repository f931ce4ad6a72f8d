// Kernels lowered for Vulkan, without a device.
#include "codegen/compile.hpp"
#include "codegen/pipeline.hpp"
#include "ir/format/text.hpp"
#include "tests/codegen/comparison.hpp"
#include "tests/codegen/random/require.hpp"

namespace pbricks::test {
namespace {

const codegen::Target kVulkan{.isa = codegen::Isa::kVulkan,
                              .version = 15,
                              .sub_group_size = 32,
                              .argument_bytes = 112,
                              .has_half = false};

/// The shader of an element kernel over the streams @in and @out, whose elements have `size` bytes.
std::string Shader(int size, const std::string& text, bool aliased = false) {
  const std::string bytes = std::to_string(size);
  const ir::Kernel kernel = ir::Parse(
      "parameter $in input " + bytes + "\nparameter $out output " + bytes +
      "\nobject @in stream $in align 8\nobject @out stream $out align 8\n%index = index\n%at = mul %index, " +
      bytes + "\n" + text);
  codegen::Request request{.aliased = aliased, .aligned = true};
  request.facts.shapes[ir::kDomain] = {{1 << 24, 1, 1}};
  request.facts.size_bits = 27;
  return codegen::EmitAssembly(Lower(kernel, kVulkan, request));
}

TEST_CASE("Random kernels become valid shaders, and keep their meaning") {
  const auto gpu = MakeSimulatedGpu();
  for (const std::uint64_t seed : Seeds(6)) {
    RequireAgreement(GenerateTrial(seed, 100'000), RandomVariation(seed, kVulkan), *gpu);
  }
}

TEST_CASE("Faults are reported without 64-bit atomics") {
  const codegen::Target narrow{
      .isa = codegen::Isa::kPtx, .architecture = "sm_90", .has_int64_atomics = false};
  const auto gpu = MakeSimulatedGpu();
  int faults = 0;
  for (std::uint64_t seed = 0; faults < 3; ++seed) {
    RequireFlawless(
        GenerateTrial(seed, 10'000), [&](const Trial& trial, const Result& expected) -> std::string {
          if (!expected.outcome.fault) return "";
          ++faults;
          const Variation variation{.target = narrow};
          return Difference(trial, expected,
                            RunCompiled(trial, LowerTrial(trial, variation, true), variation, *gpu));
        });
  }
}

TEST_CASE("A tile's neighbouring accesses become one") {
  const std::string floats = Shader(4, "%x:f32 = load @in %at\nstore @out %at, %x");
  CHECK_THAT(floats, Catch::Contains("OpLoad %v4float") && Catch::Contains("OpCompositeConstruct %v4float"));
  CHECK_THAT(floats, Catch::Contains("NonWritable"));
  CHECK_THAT(Shader(4, "%x:f32 = load @in %at\nstore @out %at, %x", true), !Catch::Contains("NonWritable"));
  CHECK_THAT(Shader(1, "%x:i8 = load @in %at\nstore @out %at, %x"), Catch::Contains("OpBitcast %v4uchar"));
}

TEST_CASE("A constant that divides a double is hidden, unless it is a power of two") {
  const auto dividing = [](const std::string& divisor) {
    return Shader(8, "%x:f64 = load @in %at\n%y = fdiv %x, " + divisor + "\nstore @out %at, %y");
  };
  CHECK_THAT(dividing("2147483646.0"), !Catch::Contains("OpConstant %double"));
  CHECK_THAT(dividing("4.0"), Catch::Contains("OpConstant %double 4"));
}

TEST_CASE("Every math function becomes code of our own") {
  for (const ir::MathInfo& function : ir::kMathFunctions) {
    for (const std::string type : {"f32", "f64"}) {
      const std::string call = function.operands == 1 ? "math1 " + std::string(function.name) + " %x"
                                                      : "math2 " + std::string(function.name) + " %x, %y";
      const ir::Kernel kernel =
          ir::Parse("parameter $s scatter 8\nobject @s stream $s align 8\n%x:" + type +
                    " = load @s 0\n%y:" + type + " = load @s 8\n%r = " + call + "\nstore @s 0, %r");
      CAPTURE(call, type);
      CHECK_THAT(Print(codegen::RunPasses(kernel, kVulkan, {}, std::vector<std::string>{"expand-math"})),
                 !Catch::Contains("= math"));
    }
  }
}

}  // namespace
}  // namespace pbricks::test

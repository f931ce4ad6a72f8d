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
std::string Shader(int size, const std::string& text, bool aliased = false,
                   const codegen::Target& target = kVulkan) {
  const std::string bytes = std::to_string(size);
  const ir::Kernel kernel = ir::Parse(
      "parameter $in input " + bytes + "\nparameter $out output " + bytes +
      "\nobject @in stream $in align 8\nobject @out stream $out align 8\n%index = index\n%at = mul %index, " +
      bytes + "\n" + text);
  codegen::Request request{.aliased = aliased, .aligned = true};
  request.facts.shapes[ir::kDomain] = {{1 << 24, 1, 1}};
  request.facts.size_bits = 27;
  return codegen::EmitAssembly(Lower(kernel, target, request));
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

TEST_CASE("A group array's neighbouring accesses become one where the device has views of it") {
  const ir::Kernel kernel = ir::Parse(R"(
    parameter $out output 8
    parameter $item groupitem
    object @out stream $out align 8
    object @shared group size 256 align 16
    %index = index
    %at = mul %index, 8
    %real:f64 = utof %index
    %own = and %at, 248
    store @shared %own, %real
    barrier
    %first:f32 = load @shared align 8 16
    %second:f32 = load @shared 20
    %sum = fadd %first, %second
    store @out %at, %sum
  )");
  codegen::Request request;
  request.facts.shapes[1] = {{32, 1, 1}};
  codegen::Target viewing = kVulkan;
  viewing.features = "+group-views";
  CHECK_THAT(codegen::EmitAssembly(Lower(kernel, viewing, request)), Catch::Contains("OpLoad %v2float"));
  CHECK_THAT(codegen::EmitAssembly(Lower(kernel, kVulkan, request)), !Catch::Contains("OpLoad %v2"));
}

TEST_CASE("What NVIDIA's driver gets wrong is disguised or written out") {
  const auto of = [](const std::string& type, const std::string& code) {
    return Shader(8, "%x:" + type + " = load @in %at\n" + code + "\nstore @out %at, %y");
  };
  const auto disguised = Catch::Contains("OpBitwiseXor");
  CHECK_THAT(of("i64", "%sum = add %x, %index\n%wraps = ult %sum, %x\n%y = select %wraps, -1, %sum"),
             disguised);
  CHECK_THAT(of("i64", "%larger = umax %x, %index\n%y = sub %larger, %index"), disguised);
  CHECK_THAT(of("i64", "%bit = and %x, 1\n%y = mul %bit, 12"),
             Catch::Contains("OpBitwiseXor %ulong %ulong_1"));
  CHECK_THAT(of("i32",
                "%wide:i64 = zext %x\n%y = mul %wide, %wide\n%fits = ult %y, 0x100000000\nif %fits { store "
                "@out 0, %x }"),
             disguised);
  CHECK_THAT(of("i16", "%high = shl %x, 8\n%low = lshr %x, 8\n%y = or %high, %low"),
             Catch::Contains("OpBitwiseXor %ushort"));
  CHECK_THAT(of("f32", "%above = flt 1.0, %x\n%y = select %above, 1.0, %x"),
             Catch::Contains("OpBitcast %float"));
  for (const std::string division : {"udiv", "sdiv", "urem", "srem"}) {
    CHECK_THAT(
        of("i64", "%part = " + division + " %x, %index\n%y = " + division + " %part, 1000003"),
        !Catch::Contains("Div %ulong") && !Catch::Contains("Mod %ulong") && !Catch::Contains("Rem %ulong"));
  }
}

TEST_CASE("A driver may not drop a conversion and its inverse") {
  for (const auto& [from, to, op] :
       {std::tuple("i32", "f32", "stof"), std::tuple("i64", "f64", "utof"), std::tuple("f32", "i32", "ftos"),
        std::tuple("f64", "i64", "ftou"), std::tuple("f64", "f32", "ftof")}) {
    CHECK_THAT(Shader(8, std::string("%x:") + from + " = load @in %at\n%y:" + to + " = " + op +
                             " %x\nstore @out %at, %y"),
               Catch::Contains("NoContraction"));
  }
}

TEST_CASE("Only a driver that folds divisions has their operands disguised") {
  const std::string quotient = "%x:f32 = load @in %at\n%y = fdiv 0.0, %x\nstore @out %at, %y";
  codegen::Target folding = kVulkan;
  folding.features = "+folds-division";
  CHECK_THAT(Shader(4, quotient, false, folding), Catch::Contains("OpBitcast %float"));
  CHECK_THAT(Shader(4, quotient), !Catch::Contains("OpBitcast %float"));
}

TEST_CASE("Only a driver that loads for idle lanes has addresses that seem to differ between them") {
  const std::string lookup = "%where:i64 = load @in 0\n%x:i64 = load @in %where\nstore @out %at, %x";
  codegen::Target eager = kVulkan;
  eager.features = "+idle-loads";
  CHECK_THAT(Shader(8, lookup, false, eager), Catch::Contains("OpBitwiseXor %uint %uint_0"));
  CHECK_THAT(Shader(8, lookup), !Catch::Contains("OpBitwiseXor %uint %uint_0"));
}

TEST_CASE("A shallow driver gets any number of exits in a row, but no deep nest") {
  codegen::Target shallow = kVulkan;
  shallow.features = "+shallow";
  const auto lower = [&](int tests, bool nests) {
    std::string text = "parameter $s scatter 4\nobject @s stream $s align 4\nblock ^all {\n";
    for (int test = 0; test < tests; ++test) {
      const std::string number = std::to_string(test);
      text.append("%x" + number)
          .append(":i32 = atomic @s add 0, 1\n%is" + number)
          .append(" = eq %x" + number);
      text.append(", 9\nif %is" + number).append(nests ? " {\n" : " { break ^all }\n");
    }
    for (int open = nests ? tests : 0; open >= 0; --open) text += "store @s 4, 1:i32\n}\n";
    Lower(ir::Parse(text), shallow, {});
  };
  CHECK_NOTHROW(lower(200, false));
  CHECK_NOTHROW(lower(60, true));
  CHECK_THROWS_WITH(lower(80, true), Catch::Contains("nest more than"));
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

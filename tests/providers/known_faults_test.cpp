// The assembly that avoids each fault in codegen/llvm/known_faults.hpp.
#include "codegen/llvm/known_faults.hpp"

#include <regex>

#include "codegen/amdgcn_target.hpp"
#include "codegen/compile.hpp"
#include "ir/format/text.hpp"
#include "runtime/providers/cuda/cuda.hpp"
#include "tests/support/catch.hpp"

namespace pbricks::test {
namespace {

/// Of a lowered kernel with the buffer @b, the group memory @g, and the scalar arguments 1 and 2.
std::string Assembly(const codegen::Target& target, const std::string& text,
                     codegen::MathMode math = codegen::MathMode::kExact) {
  codegen::Program program;
  program.target = target;
  program.math = math;
  program.workers = 64;
  program.arguments = {{}, {codegen::Argument::Kind::kHostValue}, {codegen::Argument::Kind::kHostValue}};
  program.kernel = ir::Parse(R"(
    object @b buffer argument 0 align 8
    object @g group size 64 align 8
    %worker = worker
    %wide:i64 = zext %worker
    %at = mul %wide, 24
  )" + text);
  return codegen::EmitAssembly(program);
}

bool Has(const std::string& text, const std::string& pattern) {
  return std::regex_search(text, std::regex(pattern));
}

}  // namespace

TEST_CASE("No PTX store is narrower than a register that arithmetic wrote") {
  const std::string type = GENERATE("f16", "f32", "f64");
  const std::string place = GENERATE("@b", "@g");
  const std::string alignment = GENERATE("1", "2", "4");
  const std::string ptx =
      Assembly(runtime::ChoosePtxTarget(90, 13000),
               "%x:" + type + " = load @b %at\n%y = fmul %x, %x\nstore " + place + " align " + alignment +
                   " %wide, %y" + "\nbarrier\n%z:i8 = load @g %at\nstore @b %at, %z");
  CAPTURE(ptx);
  CHECK_FALSE(Has(ptx, R"(st\.\S*b8\s.*\],.*%r|st\.\S*b16\s.*\],.*%rd?\d|st\.\S*b32\s.*\],.*%rd)"));
  if (alignment == "1") CHECK(Has(ptx, R"(st\.\S*b8\s.*%bits)"));
}

TEST_CASE("Each register of a narrow vector store is guarded, and no other") {
  CHECK(codegen::GuardNarrowStores(
            "\tst.local.v2.b16 \t[%rd1+2], {%r12, %rs3};\n\tst.global.b32 \t[%rd2], %r4;\n") ==
        "\t{ .reg .b32 %bits15; mov.b32 %bits15, %r12;\tst.local.v2.b16 \t[%rd1+2], {%bits15, %rs3};\n\t}\n"
        "\tst.global.b32 \t[%rd2], %r4;\n");
}

TEST_CASE("AMDGCN subtracts from zero, and does not negate") {
  const codegen::Target target = codegen::AmdgcnTarget(GENERATE("gfx90a", "gfx942", "gfx1100"));
  const std::string type = GENERATE("f16", "f32", "f64");
  const std::string difference = GENERATE("%d = fsub 0.0, %y", "%n = fneg %y\n%d = fadd %n, 0.0");
  const std::string assembly =
      Assembly(target, "%y:" + type + " = load @b %at\n" + difference +
                           "\n%s = fadd %y, 3.0\n%p = fmul %d, %s\nstore @b %at, %p");
  CAPTURE(assembly);
  CHECK_FALSE(Has(assembly, R"(v_mul_f\d\d.*-v)"));
  CHECK(Has(assembly, R"(v_sub(rev)?_f\d\d|v_add_f64.*-v)"));
}

TEST_CASE("A choice of zero becomes the hardware's minimum or maximum only if that has the same sign") {
  const codegen::Target target =
      GENERATE(runtime::ChoosePtxTarget(90, 13000), codegen::AmdgcnTarget("gfx1100"));
  const std::string type = GENERATE("f32", "f64");
  const auto is_one_instruction = [&](const std::string& test, const std::string& zero) {
    return Has(Assembly(target, "%x:" + type + " = load @b %at\n%is = flt " + test +
                                    "\n%y = select %is, %x, " + zero + "\nstore @b %at, %y"),
               R"((min|max)[._]f\d\d)");
  };
  CHECK_FALSE(is_one_instruction("%x, 0.0", "0.0"));
  CHECK_FALSE(is_one_instruction("-0.0, %x", "-0.0"));
  CHECK(is_one_instruction("0.0, %x", "0.0"));
}

TEST_CASE("A scalar select on gfx9 does not read the borrow of a subtraction") {
  const std::string assembly = Assembly(codegen::AmdgcnTarget(GENERATE("gfx90a", "gfx942")), R"(
    %end = argument 1
    %first = argument 2
    %left = sub %end, %first
    %least = smin %left, 4096
    %count:i32 = trunc %least
    %hash = mul %count, %worker
    %short = slt %left, 4096
    store @b %at, %hash
    if ^choice %short {
      %old:i32 = atomic @b add %at, %worker
      break ^choice
    } else {
      break ^choice
    }
  )");
  CAPTURE(assembly);
  REQUIRE(Has(assembly, "s_subb_u32[^]*s_cselect_b32"));
  CHECK(Has(assembly, R"(s_subb_u32[^]*(s_and_b64|s_cmp)[^]*s_cselect_b32)"));
}

TEST_CASE("AMD's atomics are single instructions where that is exact") {
  const std::string least = "%old:i32 = atomic @b min %at, %worker";
  const std::string sum = "%old:f32 = atomic @b add %at, 1.5";
  const codegen::Target older = codegen::AmdgcnTarget("gfx90a");
  CHECK(Has(Assembly(older, least), "global_atomic_smin"));
  CHECK(Has(Assembly(older, sum), "cmpswap"));
  CHECK(Has(Assembly(older, sum, codegen::MathMode::kFast), "global_atomic_add_f32"));
  CHECK(Has(Assembly(codegen::AmdgcnTarget("gfx1100"), sum), "global_atomic_add_f32"));
}

TEST_CASE("A generic AMD processor gets the code object version that it needs") {
  CHECK(Has(Assembly(codegen::AmdgcnTarget("gfx11-generic"), ""), "code_object_version 6"));
}

}  // namespace pbricks::test

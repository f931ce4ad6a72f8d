// What providers decide from a device's properties.
#include "ir/format/text.hpp"
#include "runtime/providers/cuda/cuda.hpp"
#include "runtime/providers/spirv_module.hpp"
#include "tests/support/catch.hpp"

namespace pbricks::test {

TEST_CASE("PTX is as new as the device, the driver and LLVM all allow") {
  const auto choose = [](int capability, int driver) {
    const codegen::Target target = runtime::ChoosePtxTarget(capability, driver);
    return target.architecture + " " + std::to_string(target.version);
  };
  CHECK(choose(90, 13000) == "sm_90 90");
  CHECK(choose(90, 12060) == "sm_90 85");
  CHECK(choose(120, 12080) == "sm_120 87");
  CHECK(choose(86, 11000) == "sm_80 70");
  CHECK(choose(87, 12020) == "sm_86 82");
  CHECK(choose(150, 15010) == "sm_120 90");
  CHECK_THROWS_AS(choose(35, 11040), runtime::DriverError);
  CHECK_THROWS_AS(choose(75, 10020), runtime::DriverError);
}

TEST_CASE("A device without subnormal floats takes only the kernels that cannot tell") {
  const auto program = [](const std::string& body, codegen::MathMode math = codegen::MathMode::kExact) {
    codegen::Program lowered;
    lowered.math = math;
    lowered.kernel = ir::Parse("kernel \"k\"\n%n = argument 0\n" + body);
    return lowered;
  };
  const std::string sum = "%x:f32 = stof %n\n%y = fadd %x, %x\n";
  CHECK_NOTHROW(runtime::RefuseExactFloats(program("%x:f64 = stof %n\n%y = sqrt %x\n")));
  CHECK_NOTHROW(runtime::RefuseExactFloats(program(sum, codegen::MathMode::kFast)));
  CHECK_THROWS_AS(runtime::RefuseExactFloats(program(sum)), runtime::DriverError);
}

}  // namespace pbricks::test

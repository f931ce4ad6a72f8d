// The hip provider on a test double of the runtime, which checks each launch against the metadata.
#include "codegen/amdgcn_target.hpp"
#include "codegen/compile.hpp"
#include "codegen/llvm/amdgcn_link.hpp"
#include "ir/definitions.hpp"
#include "ir/format/text.hpp"
#include "runtime/api/generic_request.hpp"
#include "runtime/providers/cuda/cuda.hpp"
#include "tests/providers/corpus.hpp"
#include "tests/providers/devices.hpp"
#include "tests/support/system.hpp"

namespace pbricks::test {
namespace {

/// Replaces each float `%value` by the `%result` of `body`.
ir::Kernel Updating(const std::string& body = "%result = fadd %value, %value") {
  return ir::Parse(R"(
    kernel "update"
    parameter $out output 4
    object @out stream $out align 4
    %index = index
    %offset = mul %index, 4
    %value:f32 = load @out %offset
  )" + body + "\nstore @out %offset, %result\n");
}

/// Launches once with the arguments that the program asks for, and `extra` more.
void Launch(runtime::Device& device, const codegen::Program& program, const std::string& code,
            std::size_t extra = 0) {
  const auto module = device.Load(program, code);
  const auto buffer = device.Allocate(16);
  std::vector<runtime::LaunchArgument> arguments(extra);
  for (const codegen::Argument& argument : program.arguments) {
    arguments.push_back({argument.IsBuffer() ? buffer.get() : nullptr, 0});
  }
  const auto queue = device.CreateQueue();
  queue->Launch(*module, {1, 1, 1}, arguments);
  queue->Wait();
}

void LaunchOnThreeGpus(const std::vector<ir::Kernel>& kernels) {
  const runtime::Discovery found = DiscoverOrSkip("hip");
  int launched = 0;
  std::vector<std::string> refusals;
  for (const ir::Kernel& kernel : kernels) {
    for (const auto& device : std::span(found.devices).first(3)) {
      const codegen::Target& target = device->Description().target;
      CAPTURE(kernel.location.file, kernel.location.line, target.architecture);
      codegen::Program program;
      try {
        program = codegen::Lower(kernel, target, runtime::GenericRequest(kernel));
      } catch (const codegen::Unsupported& error) {
        refusals.emplace_back(error.what());  // Some tests are of kernels past the limits.
        continue;
      }
      CHECK_NOTHROW(Launch(*device, program, codegen::Emit(program)));
      ++launched;
    }
  }
  CAPTURE(refusals);
  CHECK(launched > 20 * std::ssize(refusals));
}

}  // namespace

TEST_CASE("Each device's target follows what the runtime reports") {
  const runtime::Discovery found = DiscoverOrSkip("hip");
  REQUIRE(found.devices.size() == 4);
  const runtime::DeviceDescription& first = found.devices[0]->Description();
  CHECK(first.identity == "0001:c0:03.0");
  CHECK(first.memory == 1 << 30);
  CHECK(first.target.architecture == "gfx90a");
  CHECK(first.target.features == "+wavefrontsize64,+sramecc,-xnack");
  CHECK(first.target.compute_units == 104);
  CHECK(first.target.cache_bytes == 8 << 20);
  CHECK_FALSE(first.is_integrated);
  CHECK(found.devices[3]->Description().is_integrated);
  CHECK(found.devices[2]->Description().target.sub_group_size == 32);
  CHECK(found.devices[3]->Description().target.sub_group_size == 64);
  CHECK_THROWS_AS(codegen::AmdgcnTarget("gfx9999"), codegen::Unsupported);
}

TEST_CASE("HIP 5 to 7 each get a code object that they read") {
  const std::string version = GENERATE("5", "6", "7");
  const ScopedVariable claimed("HIP_DOUBLE_VERSION", version);
  const runtime::Discovery found = DiscoverOrSkip("hip");
  for (const auto& device : found.devices) {
    CHECK(device->Description().driver_version == "HIP " + version + ".2.1");
    const codegen::Program program = codegen::Lower(Updating(), device->Description().target, {});
    CHECK_NOTHROW(Launch(*device, program, codegen::Emit(program)));
  }
}

TEST_CASE("The hardware's math functions compile") {
  const auto math = GENERATE(codegen::MathMode::kFused, codegen::MathMode::kFast);
  const ir::Kernel kernel = Updating(R"(
    %a = math1 exp %value
    %b = math1 log %a
    %c = math1 sin %b
    %d = math1 cos %c
    %e = math1 erf %d
    %result = math2 pow %e, %value
  )");
  const runtime::Discovery found = DiscoverOrSkip("hip");
  for (const auto& device : found.devices) {
    const codegen::Program program = codegen::Lower(kernel, device->Description().target, {.math = math});
    CHECK_NOTHROW(Launch(*device, program, codegen::Emit(program)));
  }
  const std::string ptx =
      codegen::Emit(codegen::Lower(kernel, runtime::ChoosePtxTarget(90, 13000), {.math = math}));
  CHECK(ptx.find("ex2.approx") != std::string::npos);
  CHECK((ptx.find("sin.approx") != std::string::npos) == (math == codegen::MathMode::kFast));
}

TEST_CASE("The double notices a wrong launch") {
  const runtime::Discovery found = DiscoverOrSkip("hip");
  const codegen::Program program = codegen::Lower(Updating(), found.devices[0]->Description().target, {});
  const std::string code = codegen::Emit(program);
  CHECK_THROWS_WITH(Launch(*found.devices[0], program, code, 1),
                    "hipModuleLaunchKernel failed: hipError (1)");
  CHECK_THROWS_WITH(Launch(*found.devices[1], program, code), "hipModuleLoadData failed: hipError (200)");
}

TEST_CASE("comgr links where ld.lld cannot run") {
  const runtime::Discovery found = DiscoverOrSkip("hip");
  const codegen::Program program = codegen::Lower(Updating(), found.devices[0]->Description().target, {});
  CHECK_THROWS_AS(codegen::LinkCodeObject("no object"), codegen::Unsupported);
  const TemporaryFolder folder;
  std::filesystem::create_symlink("/bin/false", folder.Path() / "ld.lld");
  const ScopedVariable path("PATH", folder.Path());
  CHECK_THROWS_WITH(codegen::LinkWithLld(""), "ld.lld failed: ");
  CHECK_NOTHROW(Launch(*found.devices[0], program, codegen::Emit(program)));
}

TEST_CASE("Only a device's own memory can be borrowed, and only what there is of it") {
  const runtime::Discovery found = DiscoverOrSkip("hip");
  const auto buffer = found.devices[1]->Allocate(64);
  std::byte* address = dynamic_cast<runtime::PinnedBuffer&>(*buffer).Data();
  CHECK_NOTHROW(found.devices[1]->Borrow(address + 16, 48));
  CHECK_THROWS_WITH(found.devices[1]->Borrow(address + 16, 49),
                    "the view has 49 bytes, but its allocation ends after 48");
  CHECK_THROWS_WITH(found.devices[0]->Borrow(address, 64), "the pointer is not to memory of HIP double 0");
}

TEST_CASE("A kernel past the optimiser's limit asks for no hidden argument") {
  std::string body = "%x0:i32 = bitcast %value\n";
  for (int step = 0; step < 4100; ++step) {
    const std::string before = "%x" + std::to_string(step);
    body += before + "s = lshr " + before + ", 7\n%x" + std::to_string(step + 1) + " = add " + before +
            "s, %x0\n";
  }
  const runtime::Discovery found = DiscoverOrSkip("hip");
  const codegen::Program program = codegen::Lower(Updating(body + "%result:f32 = bitcast %x4100"),
                                                  found.devices[0]->Description().target, {});
  REQUIRE(ir::CountInstructions(program.kernel.body) > 8000);
  CHECK_NOTHROW(Launch(*found.devices[0], program, codegen::Emit(program)));
}

TEST_CASE("Arguments that do not fit go into a table") {
  const runtime::Discovery found = DiscoverOrSkip("hip");
  const codegen::Program program =
      codegen::Lower(SumOfStreams(520), found.devices[0]->Description().target, {});
  REQUIRE(program.arguments.size() > 520);
  CHECK_NOTHROW(Launch(*found.devices[0], program, codegen::Emit(program)));
}

TEST_CASE("Every kind of instruction in the tests loads and launches on gfx90a, gfx942 and gfx1100") {
  LaunchOnThreeGpus(CoveringKernels(KernelsOfTests()));
}

TEST_CASE("Every kernel of the tests does", "[.every]") { LaunchOnThreeGpus(KernelsOfTests()); }

}  // namespace pbricks::test

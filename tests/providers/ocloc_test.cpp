// Intel's GPU compiler, which needs no GPU, on the SPIR-V of the tests' kernels.
#include "codegen/compile.hpp"
#include "runtime/api/generic_request.hpp"
#include "tests/providers/corpus.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/system.hpp"

namespace pbricks::test {

TEST_CASE("ocloc compiles every kind of instruction in the tests") {
  const codegen::Target target{.isa = codegen::Isa::kSpirv,
                               .features = "+ballot",
                               .version = 13,
                               .compute_units = 64,
                               .sub_group_size = 16};
  const TemporaryFolder folder;
  const std::string file = folder.Path() / "kernel.spv";
  int compiled = 0;
  int refused = 0;  // Some tests are of kernels past the limits.
  for (const ir::Kernel& kernel : CoveringKernels(KernelsOfTests())) {
    try {
      std::ofstream(file, std::ios::binary)
          << codegen::Emit(codegen::Lower(kernel, target, runtime::GenericRequest(kernel)));
    } catch (const codegen::Unsupported&) {
      ++refused;
      continue;
    }
    const Finished run =
        Process({OCLOC, "compile", "-spirv_input", "-device", "pvc", "-file", file, "-out_dir", folder.Path(),
                 "-options", "-ze-fp32-correctly-rounded-divide-sqrt"})
            .Finish();
    CAPTURE(kernel.location.file, kernel.location.line, run.output);
    CHECK(run.status == 0);
    ++compiled;
  }
  CHECK(compiled > 20 * refused);
}

}  // namespace pbricks::test

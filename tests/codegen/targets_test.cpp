// Code for devices that this machine may lack: it must compile, and pass the vendors' own tools.
#include <cmath>
#include <fstream>

#include "codegen/amdgcn_target.hpp"
#include "codegen/compile.hpp"
#include "codegen/lower/atomics.hpp"
#include "codegen/spirv/emit.hpp"
#include "ir/builder.hpp"
#include "ir/format/text.hpp"
#include "tests/codegen/coverage.hpp"
#include "tests/codegen/random/loops.hpp"
#include "tests/codegen/random/require.hpp"
#include "tests/support/system.hpp"

namespace pbricks::test {
namespace {

using codegen::Isa;
using codegen::Target;

const Target kPtx{.isa = Isa::kPtx, .architecture = "sm_90", .version = 80, .sub_group_size = 32};
const Target kSpirv{.isa = Isa::kSpirv, .version = 13, .sub_group_size = 16, .max_group_size = 256};
const Target kPlainSpirv{.isa = Isa::kSpirv, .version = 10, .has_half = false, .has_float_atomic_add = false};

const std::string kOcloc = "ocloc compile -spirv_input -device pvc -file input";

/// Says so if the command's tool is not installed.
bool CanRun(const std::string& command) {
  const std::string tool = command.substr(0, command.find(' '));
  if (Process({"sh", "-c", "command -v " + tool}).Finish().status == 0) return true;
  WARN("skipped the check by " << tool << ", which is not installed");
  return false;
}

/// What `command` says if it rejects the code, which it finds in a file named `input`.
std::string Complaint(const std::string& command, const std::string& code) {
  const TemporaryFolder folder;
  std::ofstream(folder.Path() / "input", std::ios::binary) << code;
  const Finished run = Process({"sh", "-c", "cd \"$0\" && " + command, folder.Path()}).Finish();
  return run.status == 0 ? "" : command + " failed: " + run.output;
}

/// Compiles a kernel for each seed, and passes the code to `command` if there is one.
void RequireCompiles(const Target& target, const std::vector<std::uint64_t>& seeds,
                     const std::string& command = "") {
  const bool is_checked = !command.empty() && CanRun(command);
  for (const std::uint64_t seed : seeds) {
    INFO(Describe(RandomVariation(seed, target)));
    RequireFlawless(GenerateTrial(seed, 50'000), [&](const Trial& trial, const Result&) -> std::string {
      Variation variation = RandomVariation(seed, target);
      const std::vector<codegen::Schedule> proposals = LowerTrial(trial, variation, false).proposals;
      variation.schedule = proposals[seed % proposals.size()];
      const std::string code = codegen::Emit(LowerTrial(trial, variation, false));
      if (code.find(codegen::kEntryName) == std::string::npos) return "the code has no entry";
      return is_checked ? Complaint(command, code) : "";
    });
  }
}

TEST_CASE("Random kernels compile to PTX") { RequireCompiles(kPtx, Seeds(10), "ptxas -arch=sm_90 input"); }

TEST_CASE("Random kernels lowered for a GPU give the interpreter's results") {
  const auto gpu = MakeSimulatedGpu();
  for (const std::uint64_t seed : Seeds(10)) {
    const Target& target = seed % 4 == 3 ? kPlainSpirv : kPtx;
    RequireAgreement(GenerateTrial(seed, 200'000), RandomVariation(seed, target), *gpu);
  }
}

TEST_CASE("Loops that a GPU team shares give the interpreter's results") {
  const auto gpu = MakeSimulatedGpu();
  for (const std::uint64_t seed : Seeds(2 * kLoopKinds)) {
    const Case subject = LoopCase(seed, seed % 3 == 2 ? kSpirv : kPtx);
    RequireAgreement(subject.trial, subject.variation, *gpu);
  }
}

TEST_CASE("Under kFast a team adds a line's floats in parts, which whole numbers do not show") {
  const auto gpu = MakeSimulatedGpu();
  int reordered = 0;
  for (std::uint64_t seed = 0; seed < 8 * kLoopKinds && reordered < 2; seed += kLoopKinds) {
    Trial trial = GenerateLoopTrial(seed);
    if (trial.types[0] != ir::Type::kF32) continue;
    for (std::vector<std::byte>& bytes : trial.memory) {
      for (float& value : std::span(reinterpret_cast<float*>(bytes.data()), bytes.size() / 4))
        value = std::fmod(std::round(value), 100.0F) + 100;
    }
    const codegen::Program program =
        Lower(trial.kernel, kPtx, {.facts = trial.facts, .math = codegen::MathMode::kFast, .aligned = true});
    if (!program.schedule.reordered) continue;
    ++reordered;
    CHECK(program.proposals.size() == 1);
    CHECK(Difference(trial, Interpreted(trial), RunCompiled(trial, program, {.target = kPtx}, *gpu)).empty());
  }
  CHECK(reordered > 0);
}

TEST_CASE("A loop whose terms do not fit a team's memory is left to its owners") {
  Case subject = LoopCase(0, kPtx);
  subject.variation.target.group_memory = 6000;
  subject.variation.schedule = codegen::ParseSchedule("workers=256 team=256x1x1 chunk=64");
  subject.variation.fused = false;
  const codegen::Program program = LowerTrial(subject.trial, subject.variation, true);
  const Result actual = RunCompiled(subject.trial, program, subject.variation, *MakeSimulatedGpu());
  CHECK(Difference(subject.trial, Interpreted(subject.trial), actual).empty());
}

TEST_CASE("Every pass changes some random kernel, and keeps its results") {
  std::set<std::string> features;
  for (const Target& target : {kPtx, codegen::HostTarget()}) {
    Coverage coverage = ChooseCases(target, 60, 100'000);
    const auto machine = target.isa == Isa::kCpu ? MakeCpuMachine() : MakeSimulatedGpu();
    for (const Case& subject : coverage.cases) RequireAgreement(subject.trial, subject.variation, *machine);
    features.merge(coverage.features);
  }
  std::vector<std::string_view> wanted = codegen::PassNames();
  // The passes for shaders come last, and tests/shader has their random kernels.
  wanted.erase(std::ranges::find(wanted, "expand-halves"), wanted.end());
  wanted.insert(wanted.end(), {"groups", "faults", "shifted", "chunk", "coalesced", "retreating"});
  for (const std::string_view feature : wanted) {
    CAPTURE(feature);
    CHECK(features.contains(std::string(feature)));
  }
}

TEST_CASE("A wrong translation is noticed and minimised") {
  const auto gpu = MakeSimulatedGpu();
  const Trial trial = GenerateTrial(1, 10'000);
  const std::string report = Diagnose(trial, [&](const Trial& candidate, const Result& expected) {
    const Variation variation{.target = kPlainSpirv};
    codegen::Program program = LowerTrial(candidate, variation, true);
    ir::Expand(program.kernel, [](ir::Builder&, const ir::Instruction& instruction, ir::Reg&) {
      return instruction.op == ir::Op::kStore;
    });
    return Difference(candidate, expected, RunCompiled(candidate, program, variation, *gpu));
  });
  CHECK(report.starts_with("element 0"));
  CHECK(report.size() < Print(trial.kernel).size());
}

TEST_CASE("Random kernels compile to AMDGCN") {
  RequireCompiles(codegen::AmdgcnTarget(GENERATE("gfx90a", "gfx942", "gfx1100")), Seeds(4));
}

TEST_CASE("Random kernels compile to valid SPIR-V") {
  RequireCompiles(GENERATE(kSpirv, kPlainSpirv), Seeds(20));
}

TEST_CASE("Intel's compiler takes our SPIR-V") { RequireCompiles(kSpirv, Seeds(4), kOcloc); }

/// The module of a lowered kernel whose one argument is the buffer @b.
std::string Module(const Target& target, const std::string& text,
                   codegen::MathMode math = codegen::MathMode::kExact) {
  const ir::Kernel kernel = ir::Parse("object @b buffer argument 0 align 8\n" + text);
  codegen::Program program{
      .target = target, .math = math, .kernel = kernel, .workers = 64, .arguments = {{}}};
  codegen::ExpandAtomics(program);
  return codegen::EmitSpirv(program);
}

template <class... Arguments>
std::string Spirv(const Arguments&... arguments) {
  return codegen::DisassembleSpirv(Module(arguments...));
}

bool Has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

TEST_CASE("SPIR-V forbids contraction only for exact math") {
  CHECK(Has(Spirv(kSpirv, ""), "ContractionOff"));
  CHECK(Has(Spirv(kSpirv, ""), "LocalSize 64 1 1"));
  CHECK_FALSE(Has(Spirv(kSpirv, "", codegen::MathMode::kFused), "ContractionOff"));
}

TEST_CASE("SPIR-V uses only what the device reports") {
  const std::string halves = "%a:f16 = load @b 0\n%c = fmul %a, %a\nstore @b 0, %c";
  CHECK(Has(Spirv(kSpirv, halves), "Float16"));
  CHECK_FALSE(Has(Spirv(kPlainSpirv, halves), "Float16"));
  const std::string sum = "%a:f32 = atomic @b add 0, 1";
  CHECK(Has(Spirv(kSpirv, sum), "OpAtomicFAddEXT"));
  CHECK(Has(Spirv(kPlainSpirv, sum), "OpAtomicCompareExchange"));
  const std::string shuffle =
      "%l = lane\n%a = shuffle %l, 0\n%vote = eq %a, 1\n%all = ballot %vote\nstore @b 0, %all";
  Target older = kSpirv;
  older.version = 12;
  CHECK(Has(Spirv(kSpirv, shuffle), "OpGroupNonUniformShuffle"));
  CHECK(Has(Spirv(older, shuffle), "OpSubgroupShuffleINTEL"));
  CHECK(Has(Spirv(older, shuffle), "SubgroupSize 16"));
  if (!CanRun(kOcloc)) return;
  for (const Target& target : {kSpirv, older}) CHECK(Complaint(kOcloc, Module(target, shuffle)).empty());
}

TEST_CASE("SPIR-V refuses what it cannot emulate") {
  const Target small{.isa = Isa::kSpirv, .has_double = false, .has_int64_atomics = false};
  CHECK_FALSE(Has(Spirv(small, "%a:f64 = load @b 0\nstore @b 8, %a"), "Float64"));
  CHECK_THROWS_AS(Spirv(small, "%a:f64 = load @b 0\n%c = fadd %a, %a\nstore @b 8, %c"), codegen::Unsupported);
  CHECK_THROWS_AS(Spirv(small, "%a:i64 = atomic @b umin 0, 1"), codegen::Unsupported);
}

TEST_CASE("SPIR-V holds a table longer than one instruction can") {
  const std::string table = "object @t constant align 4 \"" + std::string(600'001, 'a') + "\"\n";
  CHECK(Has(Spirv(kSpirv, table + "%at:i64 = load @b 0\n%a:i8 = load @t %at\nstore @b 0, %a"),
            "UniformConstant"));
}

}  // namespace
}  // namespace pbricks::test

// Code for devices that this machine may lack: it must compile, and pass the vendors' own tools.
#include <cmath>
#include <fstream>

#include "codegen/amdgcn_target.hpp"
#include "codegen/compile.hpp"
#include "codegen/lower/atomics.hpp"
#include "codegen/spirv/emit.hpp"
#include "ir/builder.hpp"
#include "ir/definitions.hpp"
#include "ir/format/text.hpp"
#include "tests/codegen/coverage.hpp"
#include "tests/codegen/random/loops.hpp"
#include "tests/codegen/random/require.hpp"
#include "tests/cpu/texts.hpp"
#include "tests/support/system.hpp"

namespace pbricks::test {
namespace {

using codegen::Isa;
using codegen::Target;

const Target kPtx{.isa = Isa::kPtx,
                  .architecture = "sm_90",
                  .version = 80,
                  .sub_group_size = 32,
                  .reaches_pinned_memory = true};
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

TEST_CASE("A loop that is proposed for sharing is shared") {
  int shared = 0;
  for (const std::uint64_t seed : Seeds(4 * kLoopKinds)) {
    const Case subject = LoopCase(seed, kPtx);
    const codegen::Program program = LowerTrial(subject.trial, subject.variation, false);
    if (program.schedule.chunk == 0) continue;
    ++shared;
    CAPTURE(seed);
    CHECK(ir::Uses(program.kernel.body, ir::Op::kBarrier));
  }
  CHECK(shared > 0);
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

TEST_CASE("A team shares long lists, and short ones only if it wins the tuning") {
  const ir::Kernel kernel = KernelOf(R"(
    %x_at = mul nsw %x, 4
    %end_at = add nsw %x_at, 4
    %first:i32 = load @b %x_at
    %past:i32 = load @b %end_at
    %begin:i64 = sext %first
    %end:i64 = sext %past
    %total:f32 = loop ^k (%sum:f32 = 0, %k:i64 = %begin) {
      %more = slt %k, %end
      if %more {} else { break ^k %sum }
      %k_at = mul nsw %k, 4
      %term:f32 = load @a %k_at
      %new = fadd %sum, %term
      %next = add nsw %k, 1
      continue ^k %new, %next
    }
  )" + kWriteTotal);
  const auto ways = [&](std::int64_t mean_length) {
    constexpr std::int64_t kLists = 1'000'000;
    codegen::Request request;
    request.facts.shapes = {
        {ir::kDomain, {{kLists, 1, 1}}}, {0, {{kLists * mean_length, 1, 1}}}, {1, {{kLists + 1, 1, 1}}}};
    std::string letters;
    for (const codegen::Schedule& schedule : Lower(kernel, kPtx, request).proposals)
      letters += schedule.abreast ? 's' : schedule.Cooperates() ? 't' : 'a';
    return letters.substr(0, 2);
  };
  CHECK(ways(6) == "at");
  CHECK(ways(13) == "ta");
  CHECK(ways(500) == "st");
}

TEST_CASE("A GPU's first schedule follows the number of elements and the distance between their loads") {
  const auto first = [](const std::string& body, std::int64_t elements) {
    codegen::Request request{.aligned = true};
    request.facts.shapes = {{ir::kDomain, {{elements, 1, 1}}}, {0, {{1000, 100'000, 1}, 2}}};
    Target target = kPtx;
    target.compute_units = 100;
    return Lower(KernelOf(body + kWriteTotal), target, request).schedule;
  };
  const auto stepping = [](const std::string& bytes) {
    return "%at = mul nsw %x, " + bytes + "\n%total:f32 = load @a %at\n";
  };
  CHECK(first(stepping("4"), 1'000'000).tile[0] == 4);
  CHECK(first(stepping("16"), 1'000'000).tile[0] == 1);

  const std::string chain = Summing("%size", "%term = fmul %sum, %sum");
  CHECK(first(chain, 1'000'000).workers > 64);
  CHECK(first(chain, 2000).workers == 64);

  std::string highest = Summing("100000", Loading("term", "a", "%k", "%x"));
  CHECK(first(highest, 100).workers == 256);
  CHECK(first(highest.replace(highest.find("fadd"), 4, "fmax"), 100).workers == 1024);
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
  wanted.insert(wanted.end(), {"groups", "faults", "shifted", "chunk", "coalesced", "retreating", "padded"});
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

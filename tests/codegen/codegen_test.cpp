// Compiled code against the interpreter, on the provider that PBRICKS_PROVIDER names.
#include <algorithm>
#include <cstdlib>

#include "codegen/target.hpp"
#include "tests/codegen/coverage.hpp"
#include "tests/codegen/random/loops.hpp"
#include "tests/codegen/random/random.hpp"
#include "tests/codegen/random/require.hpp"
#include "tests/providers/devices.hpp"
#include "tests/support/system.hpp"

namespace pbricks::test {
namespace {

using codegen::Target;

constexpr std::int64_t kSteps = 400'000;

/// This machine's processor and the older ones whose code it can run.
std::vector<Target> CpuTargets() {
  std::vector<Target> targets{codegen::HostTarget()};
  if (std::getenv("PBRICKS_CPU") != nullptr) return targets;
  for (const char* processor : {"x86-64-v2", "x86-64-v3"}) {
    const ScopedVariable setting("PBRICKS_CPU", processor);
    try {
      targets.push_back(codegen::HostTarget());
    } catch (const codegen::Unsupported& absent) {
      WARN("skipped: " << absent.what());
    }
  }
  return targets;
}

/// The device as it is, and without the features that code generation can do without.
std::vector<Target> DeviceTargets(const Target& target) {
  if (target.isa != codegen::Isa::kSpirv && target.isa != codegen::Isa::kVulkan) return {target};
  Target plain = target;
  // As on AMD's and Intel's GPUs.
  plain.features += ",+rough-division32,+rough-root32";
  if (target.isa == codegen::Isa::kVulkan) plain.features += ",+rough-division64,+rough-root64";
  plain.has_half = false;
  plain.has_float_atomic_add = false;
  plain.sub_group_size = 1;
  if (plain == target) return {target};
  return {target, plain};
}

struct Subject {
  Subject() {
    const char* const provider = std::getenv("PBRICKS_PROVIDER");
    if (provider == nullptr || std::string_view(provider) == "cpu") {
      targets = CpuTargets();
      machine = MakeCpuMachine();
      return;
    }
    found = DiscoverOrSkip(provider);
    targets = DeviceTargets(found.devices[0]->Description().target);
    machine = MakeDeviceMachine(*found.devices[0]);
  }
  bool IsCpu() const { return targets[0].isa == codegen::Isa::kCpu; }

  runtime::Discovery found;
  std::vector<Target> targets;
  std::unique_ptr<Machine> machine;
};

TEST_CASE("Every operation gives the interpreter's bits") {
  const Subject subject;
  for (int type = 1; type <= static_cast<int>(ir::Type::kF64); ++type) {
    const Trial trial = OperationsTrial(static_cast<ir::Type>(type));
    for (const Target& target : subject.targets) {
      // Of what a device may lack, only halves matter here.
      if (!subject.IsCpu() && target != subject.targets[0] && trial.types[0] < ir::Type::kF16) continue;
      RequireAgreement(trial, {.target = target, .knowledge = Variation::Knowledge::kSmall},
                       *subject.machine);
    }
  }
}

TEST_CASE("Random kernels give the interpreter's results") {
  const Subject subject;
  // An OpenCL driver takes a second or so for each kernel.
  for (const std::uint64_t seed : Seeds(subject.targets[0].isa == codegen::Isa::kSpirv ? 3 : 20)) {
    Random random(seed << 32);
    Target target = random.Pick(subject.targets);
    // More than four vectors of floats is no plan's choice, and takes seconds to compile.
    if (subject.IsCpu() && target.lanes == 0 && random.Percent(40))
      target.lanes = std::min(1 << random.Below(7), target.vector_bytes);
    Variation variation = RandomVariation(seed, target);
    // Math::kFused lets such a device flush what the interpreter keeps.
    if (HasFeature(target, "flushing-fma32")) variation.fused = false;
    RequireAgreement(GenerateTrial(seed, kSteps), variation, *subject.machine);
  }
}

TEST_CASE("Loops over lines, products and sparse rows give the interpreter's results") {
  const Subject subject;
  for (const std::uint64_t seed : Seeds(subject.targets[0].isa == codegen::Isa::kSpirv ? 1 : kLoopKinds)) {
    const Case loops = LoopCase(seed, subject.targets[0]);
    RequireAgreement(loops.trial, loops.variation, *subject.machine);
  }
}

}  // namespace
}  // namespace pbricks::test

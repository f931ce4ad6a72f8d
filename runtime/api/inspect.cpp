#include "runtime/api/inspect.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <sstream>
#include <tuple>

#include "codegen/amdgcn_target.hpp"
#include "codegen/compile.hpp"
#include "codegen/shader/layout.hpp"
#include "codegen/spirv_features.hpp"
#include "ir/format/stored.hpp"
#include "ir/format/text.hpp"
#include "runtime/api/generic_request.hpp"
#include "runtime/cache/cache_folder.hpp"
#include "runtime/providers/cuda/cuda.hpp"

namespace pbricks::detail {
namespace {

using codegen::Target;

std::string Describe(const Target& target) {
  if (target.isa != codegen::Isa::kSpirv && target.isa != codegen::Isa::kVulkan) return target.architecture;
  return "SPIR-V " + std::to_string(target.version / 10) + "." + std::to_string(target.version % 10);
}

std::string DescribeObstacle(const ir::Kernel& kernel) {
  const ir::Location& place = kernel.obstacle_location;
  return (place.file.empty() ? "" : place.file + ":" + std::to_string(place.line) + ": ") + kernel.obstacle +
         (kernel.remedy.empty() ? "" : "; " + kernel.remedy);
}

Target PtxTarget(const std::string& architecture) {
  // The oldest driver that will do gives PTX that the most tools read.
  std::set<std::string> known;
  for (const int driver : {11000, 11080, 12080}) {
    for (int capability = 50; capability <= 120; ++capability) {
      Target target = runtime::ChoosePtxTarget(capability, driver);
      target.sub_group_size = 32;
      if (target.architecture == architecture) return target;
      known.insert(target.architecture);
    }
  }
  std::string list;
  for (const std::string& name : known) list += " " + name;
  throw codegen::Unsupported("'" + architecture + "' is not one of" + list);
}

Target SpirvTarget(const std::string& version) {
  if (version.size() != 3 || version < "1.0" || version > "1.6") {
    throw codegen::Unsupported("'" + version + "' is not a SPIR-V version from 1.0 to 1.6");
  }
  Target target;
  target.isa = codegen::Isa::kSpirv;
  target.version = 10 + (version[2] - '0');
  target.max_group_size = 256;
  target.has_float_atomic_add = false;
  return target;
}

/// Any desktop GPU with doubles runs code for this, though not all keep subnormals.
Target VulkanTarget(const std::string& version) {
  if (version != "1.3")
    throw codegen::Unsupported("'" + version + "' is not 1.3, the version of Vulkan that pbricks writes for");
  Target target{.isa = codegen::Isa::kVulkan,
                .version = 15,
                .max_group_size = 256,
                .group_memory = 32 << 10,
                .has_half = false};
  target.argument_bytes = 128 - 8 * codegen::shader::kArgumentWords;
  for (const ir::Type type : {ir::Type::kF32, ir::Type::kF64}) {
    for (const std::string_view flaw : {codegen::spirv::kRoughDivision, codegen::spirv::kRoughRoot})
      codegen::spirv::AddFeature(target, codegen::spirv::OfType(flaw, type));
  }
  return target;
}

Target NamedTarget(const std::string& target, const std::string& architecture) {
  const auto or_default = [&](const char* name) { return architecture.empty() ? name : architecture; };
  if (target == "cpu") return architecture.empty() ? codegen::HostTarget() : codegen::CpuTarget(architecture);
  Target gpu;
  if (target == "ptx") {
    gpu = PtxTarget(or_default("sm_75"));
  } else if (target == "spirv") {
    gpu = SpirvTarget(or_default("1.2"));
  } else if (target == "vulkan") {
    gpu = VulkanTarget(or_default("1.3"));
  } else if (target == "amdgcn") {
    gpu = codegen::AmdgcnTarget(or_default("gfx90a"));
    codegen::CheckAmdgcnModes(architecture);
  } else {
    throw codegen::Unsupported("'" + target + "' is not a target");
  }
  gpu.compute_units = 64;
  return gpu;
}

std::string StringOf(Text text) { return {text.data, text.size}; }

std::vector<std::string> Split(const std::string& list, char separator) {
  std::vector<std::string> items;
  std::istringstream stream(list);
  for (std::string item; std::getline(stream, item, separator);) items.push_back(item);
  return items;
}

/// Adds a shape such as "domain=100x20" or "1=64".
void AddShape(const std::string& text, const ir::Kernel& kernel, ir::Facts& facts) {
  const auto require = [&](bool holds) {
    if (!holds)
      throw codegen::Unsupported("'" + text +
                                 "' is not a shape such as domain=100x20, or 1=64 for parameter 1");
  };
  const auto number = [&](const std::string& digits, std::int64_t below) {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    require(error == std::errc() && end == digits.data() + digits.size() && value >= 0 && value < below);
    return value;
  };
  const std::vector<std::string> sides = Split(text, '=');
  require(sides.size() == 2);
  ir::Extents shape{.rank = 0};
  for (const std::string& length : Split(sides[1], 'x')) {
    require(shape.rank < 3);
    shape.lengths[shape.rank++] = number(length, facts.MostElements() / shape.Size());
    require(shape.Size() > 0);
  }
  facts.shapes[sides[0] == "domain" ? ir::kDomain
                                    : static_cast<int>(number(sides[0], std::ssize(kernel.parameters)))] =
      shape;
}

}  // namespace

std::vector<ProviderSummary> SurveyProviders() {
  std::vector<ProviderSummary> providers;
  std::map<std::string, std::string> first_names;
  for (const runtime::Provider& provider : runtime::DeviceProviders()) {
    const runtime::Discovery found = provider.discover();
    ProviderSummary summary{provider.name, {}, found.absence};
    std::map<std::string, std::string> names;
    for (const auto& device : found.devices) {
      const runtime::DeviceDescription& about = device->Description();
      if (!about.identity.empty())
        names[about.identity] = provider.name + ":" + std::to_string(summary.devices.size());
      const auto earlier = first_names.find(about.identity);
      summary.devices.push_back({about.name, about.memory, Describe(about.target), about.driver_version,
                                 earlier != first_names.end() ? earlier->second : ""});
    }
    first_names.merge(names);
    providers.push_back(std::move(summary));
  }
  const Target host = codegen::HostTarget();
  providers.push_back(
      {"cpu", {{host.architecture, 0, std::to_string(8 * host.vector_bytes) + "-bit SIMD"}}, ""});
  return providers;
}

std::vector<KernelSummary> FindKernels(std::string_view bytes) {
  std::vector<KernelSummary> kernels;
  std::set<ir::Digest> seen;
  for (const std::string_view stored : ir::FindStored(bytes)) {
    if (!seen.insert(ir::StoredDigest(stored)).second) continue;
    const ir::Kernel kernel = ir::Restore(stored);
    KernelSummary summary{kernel.name, kernel.location.file, kernel.location.line, "", "", stored};
    if (kernel.reach != ir::Reach::kAnywhere) {
      summary.fallback = kernel.reach == ir::Reach::kNative ? "native" : "seq";
      summary.obstacle = DescribeObstacle(kernel);
    }
    kernels.push_back(std::move(summary));
  }
  std::ranges::sort(kernels, {}, [](const KernelSummary& kernel) {
    return std::tie(kernel.file, kernel.line, kernel.name, kernel.stored);
  });
  return kernels;
}

void CheckTarget(const std::string& target, const std::string& architecture) {
  if (target != "ir") {
    NamedTarget(target, architecture);
  } else if (!architecture.empty()) {
    throw codegen::Unsupported("the IR is the same for every architecture");
  }
}

Emitted EmitKernel(std::string_view stored, const std::string& target, const std::string& architecture) {
  ir::Kernel kernel = ir::Restore(stored);
  if (target == "ir") return {ir::Print(kernel), ""};
  if (kernel.reach != ir::Reach::kAnywhere) return {"", DescribeObstacle(kernel)};
  const Target machine = NamedTarget(target, architecture);
  const codegen::Request request = runtime::GenericRequest(kernel);
  try {
    const codegen::Program program = codegen::Lower(std::move(kernel), machine, request);
    return {target == "cpu" ? codegen::EmitAssembly(program) : codegen::Emit(program), ""};
  } catch (const codegen::Unsupported& error) {
    return {"", error.what()};
  }
}

void abi2::RunPasses(const PassOrder* order, TextSink result) {
  const ir::Kernel kernel = ir::Parse(StringOf(order->kernel));
  if (kernel.reach != ir::Reach::kAnywhere) throw codegen::Unsupported(DescribeObstacle(kernel));
  const Target target = NamedTarget(StringOf(order->target), StringOf(order->architecture));
  codegen::Request request = runtime::GenericRequest(kernel);
  request.aligned = true;
  for (const std::string& shape : Split(StringOf(order->shapes), ',')) AddShape(shape, kernel, request.facts);
  if (order->schedule.size > 0) request.schedule = codegen::ParseSchedule(StringOf(order->schedule));
  const std::vector<std::string> passes = Split(StringOf(order->passes), ',');
  const std::string text = ir::Print(passes.empty() ? codegen::Lower(kernel, target, request).kernel
                                                    : codegen::RunPasses(kernel, target, request, passes));
  result.assign(result.string, {text.data(), text.size()});
}

CacheSummary SurveyCache() {
  const auto folder = runtime::CacheFolder::FromEnvironment();
  const runtime::CacheFolder::Usage usage = folder.Measure();
  return {folder.Path(), folder.Problem(), usage.entries, usage.bytes, folder.Capacity()};
}

void ClearCache() { runtime::CacheFolder::FromEnvironment().Shrink(0); }

}  // namespace pbricks::detail

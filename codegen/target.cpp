#include "codegen/target.hpp"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/X86TargetParser.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>

#include "codegen/cores.hpp"
#include "codegen/spirv_features.hpp"

namespace pbricks::codegen {
namespace {

using Features = std::map<std::string, bool>;

Features FeaturesOf(const std::string& processor, const Features& host) {
  if (!host.contains("sse2") || llvm::X86::parseArchX86(processor, true) == llvm::X86::CK_None) {
    throw Unsupported("PBRICKS_CPU is '" + processor + "', which is no x86-64 processor that LLVM knows");
  }
  llvm::SmallVector<llvm::StringRef> names;
  llvm::X86::getFeaturesForCPU(processor, names);
  Features features;
  for (const llvm::StringRef name : names) {
    const auto known = host.find(name.str());
    if (known != host.end() && !known->second)
      throw Unsupported("PBRICKS_CPU is '" + processor + "', but this machine lacks " + name.str());
    features[name.str()] = true;
  }
  return features;
}

int RequestedLanes() {
  const char* text = std::getenv("PBRICKS_LANES");
  if (text == nullptr || *text == '\0') return 0;
  unsigned lanes = 0;
  if (llvm::StringRef(text).getAsInteger(10, lanes) || lanes > 64 || !std::has_single_bit(lanes)) {
    throw Unsupported(std::string("PBRICKS_LANES is '") + text + "'; it must be a power of two from 1 to 64");
  }
  return static_cast<int>(lanes);
}

void SetFeatures(Target& target, Features features) {
  for (const auto& [name, present] : features)
    target.features += (target.features.empty() ? "" : ",") + ((present ? "+" : "-") + name);
  if (features["avx2"]) target.vector_bytes = 32;
  if (features["avx512bw"] && features["avx512dq"] && features["avx512vl"]) target.vector_bytes = 64;
  target.sub_group_size = target.vector_bytes / 4;
  target.max_group_size = 1 << 16;
  target.group_memory = 16 << 20;
}

}  // namespace

bool HasFeature(const Target& target, std::string_view feature_name) {
  const llvm::StringRef name(feature_name);
  llvm::SmallVector<llvm::StringRef, 128> features;
  llvm::StringRef(target.features).split(features, ',');
  for (const llvm::StringRef feature : llvm::reverse(features)) {
    if (!feature.empty() && feature.drop_front() == name) return feature.front() == '+';
  }
  if (llvm::X86::parseArchX86(target.architecture) == llvm::X86::CK_None) return false;
  features.clear();
  llvm::X86::getFeaturesForCPU(target.architecture, features);
  return llvm::is_contained(features, name);
}

bool HasFma(const Target& target) {
  if (target.isa == Isa::kVulkan)
    return !HasFeature(target, spirv::OfType(spirv::kUnfusedFma, ir::Type::kF32));
#ifdef __x86_64__
  if (target.isa == Isa::kCpu) return HasFeature(target, "fma") && HasFeature(target, "avx2");
#endif
  return true;
}

Target CpuTarget(const std::string& processor) {
  if (llvm::X86::parseArchX86(processor, true) == llvm::X86::CK_None) {
    throw Unsupported("'" + processor + "' is no x86-64 processor that LLVM knows");
  }
  Target target{.architecture = processor, .lanes = RequestedLanes()};
  SetFeatures(target, FeaturesOf(processor, {{"sse2", true}}));
  return target;
}

Target HostTarget() {
  Target target{.architecture = llvm::sys::getHostCPUName().str(), .lanes = RequestedLanes()};
  Features features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures())
    features[feature.first().str()] = feature.second;
  if (const char* processor = std::getenv("PBRICKS_CPU"); processor != nullptr && *processor != '\0') {
    target.architecture = processor;
    features = FeaturesOf(processor, features);
  }
  SetFeatures(target, features);
  // A virtual machine may report the cache of a whole socket, which it shares.
  if (const std::int64_t cache = sysconf(_SC_LEVEL3_CACHE_SIZE); cache > 0)
    target.cache_bytes = std::min<std::int64_t>(cache, 64 << 20);
  target.compute_units = UsableCores();
  return target;
}

}  // namespace pbricks::codegen

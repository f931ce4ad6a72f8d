// What the `pbricks` command asks of the library. It is not installed, and no part of the API.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "pbricks/detail/export.hpp"
#include "pbricks/detail/plain.hpp"

namespace pbricks::detail {

struct DeviceSummary {
  std::string name;
  std::size_t memory = 0;  ///< 0 for the host's.
  std::string target;
  std::string driver;
  std::string same_as;  ///< The name of this GPU in an earlier provider, if it has one.
};

struct ProviderSummary {
  std::string name;
  std::vector<DeviceSummary> devices;
  std::string absence;
};

PBRICKS_API std::vector<ProviderSummary> SurveyProviders();

struct KernelSummary {
  std::string name;
  std::string file;
  int line = 0;
  std::string fallback;  ///< Empty, "native" or "seq".
  std::string obstacle;  ///< Why it falls back, where, and the remedy.
  std::string_view stored;
};

/// The distinct kernels in a file's bytes, by source line. They point into those bytes.
PBRICKS_API std::vector<KernelSummary> FindKernels(std::string_view bytes);

/// Throws unless `target` is one of ir, cpu, ptx, spirv and amdgcn, and `architecture` is empty or one of
/// its.
PBRICKS_API void CheckTarget(const std::string& target, const std::string& architecture);

struct Emitted {
  std::string code;
  std::string refusal;  ///< Why there is no code, if a launch would fall back too.
};

/// The code for a launch of which nothing is known.
PBRICKS_API Emitted EmitKernel(std::string_view stored, const std::string& target,
                               const std::string& architecture);

inline namespace abi2 {

/// The words of `pbricks opt`. In the lists, commas part the items.
struct PassOrder {
  Text kernel;    ///< The text form.
  Text passes;    ///< A list of names. Without any, the kernel is lowered.
  Text shapes;    ///< A list such as "domain=100x20,1=64": lengths, x first, by parameter.
  Text schedule;  ///< Empty for the first that is proposed.
  Text target;
  Text architecture;
};

/// Gives the text of the kernel after the passes.
PBRICKS_API void RunPasses(const PassOrder* order, TextSink result);

}  // namespace abi2

struct CacheSummary {
  std::string path;
  std::string problem;
  std::int64_t entries = 0;
  std::int64_t bytes = 0;
  std::int64_t capacity = 0;
};

PBRICKS_API CacheSummary SurveyCache();
PBRICKS_API void ClearCache();

}  // namespace pbricks::detail

#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace pbricks::codegen {

/// kSpirv is a kernel for OpenCL or Level Zero, and kVulkan a compute shader, also in SPIR-V.
enum class Isa : std::uint8_t { kCpu, kPtx, kAmdgcn, kSpirv, kVulkan };

/// The values match pbricks::Math.
enum class MathMode : std::uint8_t { kExact, kFused, kFast };

/// What code generation needs to know of a device.
struct Target {
  Isa isa = Isa::kCpu;
  /// LLVM's processor name: "znver4", "sm_90", "gfx90a". Empty for SPIR-V.
  std::string architecture;
  /// LLVM's feature list, such as "+avx2,-avx512f" or "+xnack". For SPIR-V, see spirv_features.hpp.
  std::string features;
  /// PTX ISA or SPIR-V as 10 * major + minor, or the AMDGCN code object version. 0: our default.
  int version = 0;

  int vector_bytes = 16;                ///< CPU: the width of a SIMD register.
  int lanes = 0;                        ///< CPU: a power of two up to 64 that overrides the choice of lanes.
  std::int64_t cache_bytes = 32 << 20;  ///< The last level.

  int compute_units = 1;
  int sub_group_size = 1;  ///< 1 if the device has no shuffles.
  int max_group_size = 1024;
  std::int64_t group_memory = 48 << 10;
  int argument_bytes = 4096;  ///< GPU: the most that the driver passes to a kernel.
  bool has_double = true;
  bool has_half = true;
  bool has_float_atomic_add = true;
  bool has_int64_atomics = true;
  /// GPU: kernels can store to pinned host memory. A small result then needs no copy, which would take as
  /// long as a small launch.
  bool reaches_pinned_memory = false;

  bool operator==(const Target&) const = default;
};

bool HasFeature(const Target& target, std::string_view feature_name);

/// Whether the target has a fused multiply-add that is as quick as a multiplication.
bool HasFma(const Target& target);

/// This machine's processor. PBRICKS_CPU names another that it can run, such as x86-64-v2, and
/// PBRICKS_LANES sets Target::lanes.
Target HostTarget();

/// A processor that this machine need not be able to run. Throws Unsupported for an unknown name.
Target CpuTarget(const std::string& processor);

/// The kernel is valid, but this target cannot run it. The message is the fallback's reason.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace pbricks::codegen

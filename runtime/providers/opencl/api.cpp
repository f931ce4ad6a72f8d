#include "runtime/providers/opencl/api.hpp"

#include <algorithm>

#include "codegen/spirv_features.hpp"

namespace pbricks::runtime {
namespace {

// From extensions that older headers lack.
constexpr cl_device_info kSubGroupSizes = 0x4108;
constexpr cl_device_info kPciBusInfo = 0x410F;
constexpr cl_device_info kFloatAtomics = 0x4231;
constexpr cl_device_info kDoubleAtomics = 0x4232;
constexpr cl_bitfield kGlobalAndLocalAdd = 1 << 1 | 1 << 17;

/// The newest of "SPIR-V_1.0 SPIR-V_1.2" as 12, or 0.
int NewestSpirv(std::string_view languages) {
  constexpr std::string_view kPrefix = "SPIR-V_1.";
  int newest = 0;
  for (auto at = languages.find(kPrefix); at != std::string_view::npos; at = languages.find(kPrefix)) {
    languages.remove_prefix(at + kPrefix.size());
    if (!languages.empty()) newest = std::max(newest, 10 + std::clamp(languages[0] - '0', 0, 9));
  }
  return newest;
}

}  // namespace

std::string OpenClDriver::Describe(int status) const {
  const std::string number = "error " + std::to_string(status);
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE: return "the device is not available (" + number + ")";
    case CL_OUT_OF_RESOURCES: return "out of resources (" + number + ")";
    case CL_BUILD_PROGRAM_FAILURE: return "the kernel does not compile (" + number + ")";
    default: return IsOutOfMemory(status) ? "out of memory (" + number + ")" : number;
  }
}

OpenClDescription DescribeOpenClDevice(const OpenClDriver& cl, cl_device_id device) {
  const auto text = [&](cl_device_info key) { return OpenClDriver::Text(cl.clGetDeviceInfo, device, key); };
  const auto word = [&](cl_device_info key) {
    return OpenClDriver::Value<cl_uint>(cl.clGetDeviceInfo, device, key);
  };
  const auto wide = [&](cl_device_info key) {
    return OpenClDriver::Value<cl_ulong>(cl.clGetDeviceInfo, device, key);
  };
  const std::string extensions = " " + text(CL_DEVICE_EXTENSIONS) + " ";
  const auto has = [&](const std::string& name) {
    return extensions.find(" " + name + " ") != std::string::npos;
  };
  const auto adds = [&](cl_device_info key) {
    return (wide(key) & kGlobalAndLocalAdd) == kGlobalAndLocalAdd;
  };

  OpenClDescription result;
  DeviceDescription& description = result.device;
  description.name = text(CL_DEVICE_NAME);
  codegen::Target& target = description.target;
  target.isa = codegen::Isa::kSpirv;
  target.version = NewestSpirv(text(CL_DEVICE_IL_VERSION));
  if (target.version == 0 || word(CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE) {
    throw DriverError(description.name + " does not take SPIR-V");
  }
  if (word(CL_DEVICE_AVAILABLE) == CL_FALSE) throw DriverError(description.name + " is not available");
  if (word(CL_DEVICE_ADDRESS_BITS) != 64 || word(CL_DEVICE_ENDIAN_LITTLE) == CL_FALSE) {
    throw DriverError(description.name + " is not a 64-bit little-endian device");
  }

  if (has("cl_khr_pci_bus_info")) {
    const auto pci = OpenClDriver::Value<std::array<cl_uint, 4>>(cl.clGetDeviceInfo, device, kPciBusInfo);
    description.identity = PciAddress(pci[0], pci[1], pci[2], pci[3]);
  }
  description.driver_version = text(CL_DRIVER_VERSION);
  description.is_gpu = (wide(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
  description.memory = wide(CL_DEVICE_GLOBAL_MEM_SIZE);
  description.largest_allocation = wide(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  cl_bool unified = CL_FALSE;  // Deprecated, so a driver may not answer.
  cl.clGetDeviceInfo.Try(device, cl_device_info{CL_DEVICE_HOST_UNIFIED_MEMORY}, sizeof unified, &unified,
                         nullptr);
  if (description.is_gpu && unified != CL_FALSE) MarkIntegrated(description);
  if (const auto cache = wide(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE))
    target.cache_bytes = static_cast<std::int64_t>(cache);
  target.compute_units = static_cast<int>(word(CL_DEVICE_MAX_COMPUTE_UNITS));
  const auto widths = OpenClDriver::Value<std::array<std::size_t, 16>>(
      cl.clGetDeviceInfo, device, cl_device_info{CL_DEVICE_MAX_WORK_ITEM_SIZES});
  target.max_group_size =
      static_cast<int>(std::min<std::size_t>({wide(CL_DEVICE_MAX_WORK_GROUP_SIZE), widths[0], 1024}));
  target.group_memory = static_cast<std::int64_t>(wide(CL_DEVICE_LOCAL_MEM_SIZE));
  target.argument_bytes = static_cast<int>(std::min<cl_ulong>(wide(CL_DEVICE_MAX_PARAMETER_SIZE), 4096));
  if (target.version >= 13 && has("cl_khr_subgroup_ballot"))
    codegen::spirv::AddFeature(target, codegen::spirv::kBallot);
  const bool shuffles = has(target.version >= 13 ? "cl_khr_subgroup_shuffle" : "cl_intel_subgroups");
  // Intel's CPU runtime has working shuffles only in the kernels that it manages to vectorise.
  const bool is_trusted = description.is_gpu || RequestedSubGroupSize() != 0;
  if (shuffles && is_trusted && has("cl_intel_required_subgroup_size")) {
    std::array<std::size_t, 16> sizes{};
    // PoCL lists none. That is as well: its shuffles work only where the whole group takes part.
    cl.clGetDeviceInfo.Try(device, kSubGroupSizes, sizeof sizes, sizes.data(), nullptr);
    for (const std::size_t size : sizes) OfferSubGroupSize(target, size);
  }
  target.has_double = has("cl_khr_fp64");
  target.has_half = has("cl_khr_fp16");
  target.has_int64_atomics = has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics");
  target.has_float_atomic_add =
      has("cl_ext_float_atomics") && adds(kFloatAtomics) && (!target.has_double || adds(kDoubleAtomics));
  const cl_ulong floats = wide(CL_DEVICE_SINGLE_FP_CONFIG);
  result.has_subnormals = (floats & CL_FP_DENORM) != 0;
  result.divides_exactly = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  for (const std::string_view flaw : {codegen::spirv::kRoughDivision, codegen::spirv::kRoughRoot}) {
    if (!result.divides_exactly)
      codegen::spirv::AddFeature(target, codegen::spirv::OfType(flaw, ir::Type::kF32));
  }
  const std::string version = text(CL_DEVICE_VERSION);
  result.is_pocl = version.find("PoCL") != std::string::npos;
  result.takes_spirv_by_extension = version < "OpenCL 2.1";
  result.has_addresses =
      version >= "OpenCL 2.0" && (wide(CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) != 0;
  return result;
}

}  // namespace pbricks::runtime

// A Vulkan driver that forwards to lavapipe. It claims to be the type of device in VULKAN_DOUBLE_TYPE, and is
// lost while VULKAN_DOUBLE_LOST is set.
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <cstdlib>
#include <string_view>

namespace {

template <class Function>
Function OfLavapipe(const char* name) {
  static void* const library = dlopen(LAVAPIPE, RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<Function>(dlsym(library, name));
}

PFN_vkGetPhysicalDeviceProperties real_properties;
PFN_vkGetDeviceProcAddr real_find;
PFN_vkQueueSubmit real_submit;

void Properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  real_properties(device, properties);
  if (const char* type = std::getenv("VULKAN_DOUBLE_TYPE"))
    properties->deviceType = static_cast<VkPhysicalDeviceType>(*type - '0');
}

VkResult Submit(VkQueue queue, std::uint32_t count, const VkSubmitInfo* batches, VkFence fence) {
  return std::getenv("VULKAN_DOUBLE_LOST") != nullptr ? VK_ERROR_DEVICE_LOST
                                                      : real_submit(queue, count, batches, fence);
}

PFN_vkVoidFunction Wrapped(std::string_view name, PFN_vkVoidFunction real);

PFN_vkVoidFunction FindOfDevice(VkDevice device, const char* name) {
  return Wrapped(name, real_find(device, name));
}

PFN_vkVoidFunction Wrapped(std::string_view name, PFN_vkVoidFunction real) {
  const auto replace = [&]<class Function>(Function& kept, Function own) {
    kept = reinterpret_cast<Function>(real);
    return reinterpret_cast<PFN_vkVoidFunction>(own);
  };
  if (real == nullptr) return nullptr;
  if (name == "vkGetPhysicalDeviceProperties") return replace(real_properties, Properties);
  if (name == "vkGetDeviceProcAddr") return replace(real_find, FindOfDevice);
  return name == "vkQueueSubmit" ? replace(real_submit, Submit) : real;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the loader asks for these names.
extern "C" [[gnu::visibility("default")]] VkResult vk_icdNegotiateLoaderICDInterfaceVersion(
    std::uint32_t* version) {
  return OfLavapipe<VkResult (*)(std::uint32_t*)>("vk_icdNegotiateLoaderICDInterfaceVersion")(version);
}

extern "C" [[gnu::visibility("default")]] PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance,
                                                                                       const char* name) {
  return Wrapped(name, OfLavapipe<PFN_vkGetInstanceProcAddr>("vk_icdGetInstanceProcAddr")(instance, name));
}
// NOLINTEND(readability-identifier-naming)

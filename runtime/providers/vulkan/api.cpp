#include "runtime/providers/vulkan/api.hpp"

#include <dlfcn.h>

namespace pbricks::runtime {

VulkanDriver::VulkanDriver() : Driver({"libvulkan.so.1"}) {
  follows_clang = dlsym(RTLD_DEFAULT, "_ZN5clang19getClangFullVersionB5cxx11Ev") != nullptr;
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "pbricks",
                                      .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo request{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pApplicationInfo = &application};
  const int status = vkCreateInstance.Try(&request, nullptr, &instance);
  if (status == VK_ERROR_INCOMPATIBLE_DRIVER) throw DriverError("the Vulkan loader finds no driver");
  vkCreateInstance.Check(status);
}

std::string VulkanDriver::Describe(int status) const {
  const std::string number = "error " + std::to_string(status);
  if (status == VK_ERROR_DEVICE_LOST) return "the device was lost (" + number + ")";
  return IsOutOfMemory(status) ? "out of memory (" + number + ")" : number;
}

}  // namespace pbricks::runtime

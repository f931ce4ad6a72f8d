#pragma once

#include <functional>

#include "runtime/providers/own_kernel.hpp"
#include "runtime/providers/vulkan/context.hpp"

namespace pbricks::runtime {

/// `copier` gives a kernel that copies 16 bytes an element from parameter 0 to parameter 1.
std::unique_ptr<Queue> MakeVulkanQueue(Device& device, VulkanContext& context,
                                       std::function<const OwnKernel&()> copier);

}  // namespace pbricks::runtime

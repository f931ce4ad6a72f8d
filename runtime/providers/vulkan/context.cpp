#include "runtime/providers/vulkan/context.hpp"

#include <cstring>

#include "codegen/argument_table.hpp"
#include "codegen/spirv/legalize.hpp"

namespace pbricks::runtime {

VulkanContext::VulkanContext(const VulkanDriver& vk, const VulkanHardware& hardware)
    : vk(vk),
      hardware(hardware),
      device(hardware.Open(vk), {&vk}),
      memory(vk, hardware, device.get()),
      queues(hardware.queues) {
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, hardware.push_bytes};
  const VkPipelineLayoutCreateInfo request{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                           .pushConstantRangeCount = 1,
                                           .pPushConstantRanges = &range};
  layout = CreateOwned(vk.vkDestroyPipelineLayout, vk.vkCreatePipelineLayout, device.get(), &request);
  for (std::uint32_t index = 0; index < hardware.queues; ++index) {
    vk.vkGetDeviceQueue(device.get(), hardware.queue_family, index, &queues[index].handle);
    // A queue's first submission may start a thread, and signals are blocked now.
    const VkSubmitInfo nothing{VK_STRUCTURE_TYPE_SUBMIT_INFO};
    vk.vkQueueSubmit(queues[index].handle, 1U, &nothing, nullptr);
  }
}

VulkanModule::VulkanModule(const VulkanContext& context, const codegen::Program& program,
                           const std::string& code)
    : direct_arguments(codegen::DirectArguments(program)) {
  const VulkanDriver& vk = context.vk;
  // A driver need not check its input.
  if (!code.starts_with("\x03\x02\x23\x07") || code.size() % 4 != 0)
    throw DriverError("the code is no SPIR-V module");
  std::vector<std::uint32_t> words(code.size() / 4);
  std::memcpy(words.data(), code.data(), code.size());
  const VkShaderModuleCreateInfo source{
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = code.size(), .pCode = words.data()};
  const auto shader =
      CreateOwned(vk.vkDestroyShaderModule, vk.vkCreateShaderModule, context.device.get(), &source);
  VkComputePipelineCreateInfo request{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                .module = shader.get(),
                                                .pName = codegen::kEntryName},
                                      .layout = context.layout.get()};
  const int lanes = program.target.sub_group_size;
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = static_cast<std::uint32_t>(lanes)};
  if (lanes > 1 && codegen::spirv::UsesSubGroups(program.kernel)) {
    if (!context.hardware.has_one_sub_group_size) request.stage.pNext = &size;
    if (program.workers % lanes == 0)
      request.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  pipeline = CreateOwned(vk.vkDestroyPipeline, vk.vkCreateComputePipelines, context.device.get(), nullptr, 1U,
                         &request);
}

}  // namespace pbricks::runtime

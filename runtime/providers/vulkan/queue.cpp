// An in-order queue on Vulkan's unordered ones.
//
// Commands are recorded with a full barrier between each two. A submission costs far more than recording a
// command, so there are few: a long transfer is submitted at once, launches at Start, and the rest by Wait.
// A launch and the download of its status thus go together. After Wait all command buffers can be used again.
#include "runtime/providers/vulkan/queue.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstring>
#include <utility>

#include "codegen/shader/layout.hpp"
#include "runtime/providers/argument_tables.hpp"

namespace pbricks::runtime {
namespace {

constexpr std::size_t kLongTransfer = 256 << 10;
/// From this size on a kernel copies faster than the driver does. On an H100 it is 3.5 times as fast.
constexpr std::size_t kLongCopy = 4 << 20;
/// Being woken by the driver costs some 25 microseconds, which is little after a wait of this length.
constexpr std::chrono::milliseconds kPolling(2);
constexpr VkPipelineStageFlags kStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;

class VulkanQueue final : public Queue {
 public:
  VulkanQueue(Device& device, VulkanContext& context, std::function<const OwnKernel&()> copier)
      : context_(context),
        vk_(context.vk),
        device_(context.device.get()),
        shared_(context.queues[context.next_queue++ % context.queues.size()]),
        copier_(std::move(copier)),
        tables_(device, *this, [](Buffer& buffer) { return VulkanBuffer::Of(buffer).Address(); }) {
    const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                       .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                       .queueFamilyIndex = context.hardware.queue_family};
    pool_ = CreateOwned(vk_.vkDestroyCommandPool, vk_.vkCreateCommandPool, device_, &pool);
    const VkSemaphoreTypeCreateInfo timeline{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                             .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo semaphore{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &timeline};
    finished_ = CreateOwned(vk_.vkDestroySemaphore, vk_.vkCreateSemaphore, device_, &semaphore);
  }
  VulkanQueue(const VulkanQueue&) = delete;
  VulkanQueue& operator=(const VulkanQueue&) = delete;
  // The device must not still run our command buffers.
  ~VulkanQueue() override {
    deliveries_.clear();
    try {
      Wait();
    } catch (const DriverError&) {
      // A lost device runs nothing.
    }
  }

  void Upload(Buffer& to, std::size_t offset, const void* from, std::size_t bytes) override {
    if (bytes == 0) return;
    const auto mapped = context_.memory.FindMapped(from);
    if (!mapped) std::memcpy(Stage(bytes).Data(), from, bytes);
    Transfer({VulkanBuffer::Of(to).Handle(), offset}, mapped ? *mapped : Spot{staged_.back()->Handle(), 0},
             bytes);
  }

  void Download(void* to, Buffer& from, std::size_t offset, std::size_t bytes) override {
    if (bytes == 0) return;
    const auto mapped = context_.memory.FindMapped(to);
    if (!mapped) deliveries_.push_back({to, Stage(bytes).Data(), bytes});
    host_reads_ = true;
    Transfer(mapped ? *mapped : Spot{staged_.back()->Handle(), 0}, {VulkanBuffer::Of(from).Handle(), offset},
             bytes);
  }

  void Copy(Buffer& to, std::size_t to_offset, Buffer& from, std::size_t from_offset,
            std::size_t bytes) override {
    const std::size_t whole = bytes >= kLongCopy && (to_offset | from_offset) % 16 == 0 ? bytes / 16 * 16 : 0;
    if (whole != 0) {
      const std::array<LaunchArgument, 2> streams{
          {{&from, static_cast<std::int64_t>(from_offset)}, {&to, static_cast<std::int64_t>(to_offset)}}};
      copier_().Launch(*this, streams, static_cast<std::int64_t>(whole / 16));
    }
    if (whole == bytes) return;
    Transfer({VulkanBuffer::Of(to).Handle(), to_offset + whole},
             {VulkanBuffer::Of(from).Handle(), from_offset + whole}, bytes - whole);
  }

  // The driver fills only whole, aligned words.
  void Fill(Buffer& to, std::size_t offset, std::size_t bytes, std::span<const std::byte> pattern) override {
    std::array<std::byte, 4> word{};
    for (std::size_t at = 0; at < word.size(); ++at) word[at] = pattern[at % pattern.size()];
    const std::size_t head = std::min(-offset % 4, bytes);
    const std::size_t tail = (bytes - head) % 4;
    Upload(to, offset, word.data(), head);
    Upload(to, offset + bytes - tail, word.data(), tail);
    if (head + tail == bytes) return;
    vk_.vkCmdFillBuffer(NextCommand(), VulkanBuffer::Of(to).Handle(), offset + head, bytes - head - tail,
                        std::bit_cast<std::uint32_t>(word));
    if (bytes >= kLongTransfer) Submit();
  }

  void Launch(Module& module, const ir::Triple& teams, std::span<const LaunchArgument> arguments) override {
    namespace shader = codegen::shader;
    const auto& loaded = static_cast<VulkanModule&>(module);
    words_.assign(shader::kArgumentWords, 0);
    words_[shader::kConstantsWord] = tables_.Word({loaded.constants.get()});
    for (const LaunchArgument& argument : tables_.Fit(arguments, loaded.direct_arguments))
      words_.push_back(tables_.Word(argument));
    VkCommandBuffer commands = NextCommand();
    vk_.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, loaded.pipeline.get());
    const std::int64_t most = context_.hardware.most_teams;
    for (std::int64_t first = 0; first < teams[0]; first += most) {
      words_[shader::kFirstTeamWord] = first;
      vk_.vkCmdPushConstants(commands, context_.layout.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0U,
                             static_cast<std::uint32_t>(8 * words_.size()), words_.data());
      vk_.vkCmdDispatch(commands, static_cast<std::uint32_t>(std::min(most, teams[0] - first)),
                        static_cast<std::uint32_t>(teams[1]), static_cast<std::uint32_t>(teams[2]));
    }
    holds_launch_ = true;
  }

  void Start() override {
    if (holds_launch_) Submit();
  }

  void Wait() override {
    if (used_ == 0) return;
    if (recording_ != nullptr) Submit();
    AwaitSubmitted();
    vk_.vkResetCommandPool(device_, pool_.get(), 0U);
    used_ = 0;
    for (const Delivery& delivery : deliveries_) std::memcpy(delivery.to, delivery.from, delivery.bytes);
    deliveries_.clear();
    staged_.clear();
    tables_.Recycle();
  }

 private:
  using Spot = VulkanMemory::Spot;
  struct Delivery {
    void* to;
    const void* from;
    std::size_t bytes;
  };

  /// For host memory that the device cannot reach. It lasts until the next Wait.
  VulkanBuffer& Stage(std::size_t bytes) {
    return *staged_.emplace_back(
        std::make_unique<VulkanBuffer>(context_.memory, bytes, VulkanBuffer::Place::kHost));
  }

  void Transfer(Spot to, Spot from, std::size_t bytes) {
    const VkBufferCopy region{from.offset, to.offset, bytes};
    vk_.vkCmdCopyBuffer(NextCommand(), from.buffer, to.buffer, 1U, &region);
    if (bytes >= kLongTransfer) Submit();
  }

  /// Where to record a command that follows all earlier ones.
  VkCommandBuffer NextCommand() {
    const bool is_idle = used_ == 0;
    if (recording_ == nullptr) BeginRecording();
    if (!is_idle) ShowWritesTo(kStages, kWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT);
    return recording_;
  }

  void BeginRecording() {
    if (used_ == buffers_.size()) {
      const VkCommandBufferAllocateInfo request{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                .commandPool = pool_.get(),
                                                .commandBufferCount = 1};
      VkCommandBuffer made = nullptr;
      vk_.vkAllocateCommandBuffers(device_, &request, &made);
      buffers_.push_back(made);
    }
    const VkCommandBufferBeginInfo once{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                        .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    vk_.vkBeginCommandBuffer(buffers_[used_], &once);
    recording_ = buffers_[used_++];
  }

  void ShowWritesTo(VkPipelineStageFlags stages, VkAccessFlags accesses) {
    const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, accesses};
    vk_.vkCmdPipelineBarrier(recording_, kStages, stages, 0U, 1U, &barrier, 0U, nullptr, 0U, nullptr);
  }

  void Submit() {
    if (std::exchange(host_reads_, false)) ShowWritesTo(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    holds_launch_ = false;
    VkCommandBuffer commands = std::exchange(recording_, nullptr);
    vk_.vkEndCommandBuffer(commands);
    VkSemaphore finished = finished_.get();
    const std::uint64_t number = submitted_ + 1;
    const VkTimelineSemaphoreSubmitInfo signal{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                               .signalSemaphoreValueCount = 1,
                                               .pSignalSemaphoreValues = &number};
    const VkSubmitInfo batch{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             .pNext = &signal,
                             .commandBufferCount = 1,
                             .pCommandBuffers = &commands,
                             .signalSemaphoreCount = 1,
                             .pSignalSemaphores = &finished};
    const std::scoped_lock lock(shared_.mutex);
    vk_.vkQueueSubmit(shared_.handle, 1U, &batch, nullptr);
    submitted_ = number;
  }

  void AwaitSubmitted() const {
    VkSemaphore finished = finished_.get();
    const auto deadline = std::chrono::steady_clock::now() + kPolling;
    // A software device needs the processor itself.
    while (context_.hardware.description.is_gpu && std::chrono::steady_clock::now() < deadline) {
      std::uint64_t count = 0;
      vk_.vkGetSemaphoreCounterValue(device_, finished, &count);
      if (count == submitted_) return;
    }
    const VkSemaphoreWaitInfo all{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                  .semaphoreCount = 1,
                                  .pSemaphores = &finished,
                                  .pValues = &submitted_};
    vk_.vkWaitSemaphores(device_, &all, UINT64_MAX);
  }

  VulkanContext& context_;
  const VulkanDriver& vk_;
  VkDevice device_;
  VulkanContext::SharedQueue& shared_;
  std::function<const OwnKernel&()> copier_;
  ArgumentTables tables_;
  std::vector<std::unique_ptr<VulkanBuffer>> staged_;
  std::vector<Delivery> deliveries_;
  VulkanOwned<VkCommandPool> pool_;
  VulkanOwned<VkSemaphore> finished_;  ///< Counts the submissions that are done.
  std::uint64_t submitted_ = 0;
  std::vector<VkCommandBuffer> buffers_;
  std::size_t used_ = 0;  ///< Of `buffers_`, since the last Wait.
  VkCommandBuffer recording_ = nullptr;
  bool holds_launch_ = false;  ///< `recording_` does.
  bool host_reads_ = false;    ///< What `recording_` writes.
  std::vector<std::uint64_t> words_;
};

}  // namespace

std::unique_ptr<Queue> MakeVulkanQueue(Device& device, VulkanContext& context,
                                       std::function<const OwnKernel&()> copier) {
  return std::make_unique<VulkanQueue>(device, context, std::move(copier));
}

}  // namespace pbricks::runtime

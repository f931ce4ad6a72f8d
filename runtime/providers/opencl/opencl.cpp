#include "runtime/providers/opencl/opencl.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "runtime/providers/opencl/api.hpp"
#include "runtime/providers/spirv_module.hpp"
#include "runtime/support/signals.hpp"

namespace pbricks::runtime {
namespace {

template <class Handle>
using ClOwned = Owned<Handle, cl_int(Handle)>;

constexpr cl_uint kNoEvents = 0;

struct ClBuffer final : Buffer {
  ClOwned<cl_mem> memory;
};

cl_mem MemoryOf(Buffer& buffer) { return static_cast<ClBuffer&>(buffer).memory.get(); }

/// A mapped buffer: drivers recognise its addresses in a transfer and skip their staging copy.
class ClPinnedBuffer final : public PinnedBuffer {
 public:
  ClPinnedBuffer(const OpenClDriver& cl, cl_command_queue queue, ClOwned<cl_mem> memory, std::size_t bytes)
      : cl_(cl),
        queue_(queue),
        memory_(std::move(memory)),
        data_(cl.clEnqueueMapBuffer.Make(queue, memory_.get(), cl_bool{CL_TRUE},
                                         cl_map_flags{CL_MAP_READ | CL_MAP_WRITE}, std::size_t{0}, bytes,
                                         kNoEvents, nullptr, nullptr)) {}
  ClPinnedBuffer(const ClPinnedBuffer&) = delete;
  ClPinnedBuffer& operator=(const ClPinnedBuffer&) = delete;
  ~ClPinnedBuffer() override {
    cl_.clEnqueueUnmapMemObject.Try(queue_, memory_.get(), data_, kNoEvents, nullptr, nullptr);
    cl_.clFinish.Try(queue_);
  }
  std::byte* Data() override { return static_cast<std::byte*>(data_); }

 private:
  const OpenClDriver& cl_;
  cl_command_queue queue_;
  ClOwned<cl_mem> memory_;
  void* data_;
};

struct ClModule final : SpirvModule {
  using SpirvModule::SpirvModule;
  ClOwned<cl_program> program;
  ClOwned<cl_kernel> kernel;
};

class ClQueue final : public Queue {
 public:
  ClQueue(const OpenClDriver& cl, ClOwned<cl_command_queue> queue) : cl_(cl), queue_(std::move(queue)) {}

  void Upload(Buffer& to, std::size_t offset, const void* from, std::size_t bytes) override {
    if (bytes != 0) Enqueue(cl_.clEnqueueWriteBuffer, MemoryOf(to), cl_bool{CL_FALSE}, offset, bytes, from);
  }
  void Download(void* to, Buffer& from, std::size_t offset, std::size_t bytes) override {
    if (bytes != 0) Enqueue(cl_.clEnqueueReadBuffer, MemoryOf(from), cl_bool{CL_FALSE}, offset, bytes, to);
  }
  void Copy(Buffer& to, std::size_t to_offset, Buffer& from, std::size_t from_offset,
            std::size_t bytes) override {
    if (bytes != 0)
      Enqueue(cl_.clEnqueueCopyBuffer, MemoryOf(from), MemoryOf(to), from_offset, to_offset, bytes);
  }
  void Fill(Buffer& to, std::size_t offset, std::size_t bytes, std::span<const std::byte> pattern) override {
    if (bytes != 0)
      Enqueue(cl_.clEnqueueFillBuffer, MemoryOf(to), pattern.data(), pattern.size(), offset, bytes);
  }

  void Launch(Module& module, const ir::Triple& teams, std::span<const LaunchArgument> arguments) override {
    auto& loaded = static_cast<ClModule&>(module);
    cl_kernel kernel = loaded.kernel.get();
    const auto lock = loaded.SetArguments(
        arguments,
        [&](cl_uint index, Buffer* buffer) {
          cl_mem memory = buffer != nullptr ? MemoryOf(*buffer) : nullptr;
          cl_.clSetKernelArg(kernel, index, sizeof(cl_mem), static_cast<const void*>(&memory));
        },
        [&](cl_uint index, std::int64_t word) { cl_.clSetKernelArg(kernel, index, sizeof word, &word); });
    const std::array<std::size_t, 3> local{loaded.Workers(), 1, 1};
    std::array<std::size_t, 3> global{};
    for (std::size_t axis = 0; axis < 3; ++axis)
      global[axis] = local[axis] * static_cast<std::size_t>(teams[axis]);
    Enqueue(cl_.clEnqueueNDRangeKernel, kernel, cl_uint{3}, nullptr, global.data(), local.data());
  }

  void Wait() override {
    const ClOwned<cl_event> last = std::move(last_);
    cl_.clFinish(queue_.get());
    // clFinish may succeed although a command was abandoned. Its event, and those after it, tell.
    if (cl_event event = last.get()) cl_.clWaitForEvents(cl_uint{1}, &event);
  }

 private:
  template <class Call, class... Arguments>
  void Enqueue(const Call& call, Arguments... arguments) {
    cl_event event = nullptr;
    call(queue_.get(), arguments..., kNoEvents, nullptr, &event);
    last_ = ClOwned<cl_event>(event, {&cl_.clReleaseEvent});
    cl_.clFlush(queue_.get());
  }

  const OpenClDriver& cl_;
  ClOwned<cl_command_queue> queue_;
  ClOwned<cl_event> last_;
};

class ClDevice final : public Device {
 public:
  ClDevice(const OpenClDriver& cl, cl_platform_id platform, cl_device_id device)
      : cl_(cl), platform_(platform), device_(device), description_(DescribeOpenClDevice(cl, device)) {
    const auto config = OpenClDriver::Value<cl_device_fp_config>(cl.clGetDeviceInfo, device,
                                                                 cl_device_info{CL_DEVICE_SINGLE_FP_CONFIG});
    floats_ = {(config & CL_FP_DENORM) != 0, (config & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0};
  }

  const DeviceDescription& Description() const override { return description_; }
  std::size_t FreeMemory() override { return description_.memory; }

  std::unique_ptr<Buffer> Allocate(std::size_t bytes) override {
    auto buffer = std::make_unique<ClBuffer>();
    buffer->memory = CreateBuffer(CL_MEM_READ_WRITE, bytes);
    // A driver may allocate at first use, which would be too late to fall back.
    cl_mem memory = buffer->memory.get();
    cl_.clEnqueueMigrateMemObjects(service_.get(), cl_uint{1}, &memory,
                                   cl_mem_migration_flags{CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED}, kNoEvents,
                                   nullptr, nullptr);
    cl_.clFinish(service_.get());
    return buffer;
  }

  std::unique_ptr<PinnedBuffer> AllocatePinned(std::size_t bytes) override {
    ClOwned<cl_mem> memory = CreateBuffer(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes);
    return std::make_unique<ClPinnedBuffer>(cl_, service_.get(), std::move(memory), bytes);
  }

  std::unique_ptr<Buffer> Borrow(void* /*pointer*/, std::size_t /*bytes*/) override {
    throw DriverError("OpenCL memory belongs to its context, so only cuda and hip can borrow it");
  }

  std::unique_ptr<Module> Load(const codegen::Program& program, const std::string& code) override {
    RequireFloatSupport(program, floats_);
    auto module = std::make_unique<ClModule>(program);
    module->program = {cl_.clCreateProgramWithIL.Make(Start(), code.data(), code.size()),
                       {&cl_.clReleaseProgram}};
    cl_program built = module->program.get();
    const bool exact = floats_.exact_divide_and_sqrt && program.math != codegen::MathMode::kFast;
    const char* options = exact ? "-cl-fp32-correctly-rounded-divide-sqrt" : "";
    if (const int status = cl_.clBuildProgram.Try(built, cl_uint{1}, &device_, options, nullptr, nullptr)) {
      cl_.clBuildProgram.Check(status, OpenClDriver::Text(cl_.clGetProgramBuildInfo, built, device_,
                                                          cl_program_build_info{CL_PROGRAM_BUILD_LOG}));
    }
    std::call_once(compiler_started_, Driver::GuardExit);
    module->kernel = {cl_.clCreateKernel.Make(built, codegen::kEntryName), {&cl_.clReleaseKernel}};
    const auto limit =
        OpenClDriver::Value<std::size_t>(cl_.clGetKernelWorkGroupInfo, module->kernel.get(), device_,
                                         cl_kernel_work_group_info{CL_KERNEL_WORK_GROUP_SIZE});
    if (module->Workers() > limit) {
      throw DriverError("the device runs this kernel in groups of at most " + std::to_string(limit));
    }
    return module;
  }

  std::unique_ptr<Queue> CreateQueue() override { return std::make_unique<ClQueue>(cl_, NewQueue(Start())); }

 private:
  cl_context Start() {
    const std::lock_guard lock(mutex_);
    if (!context_) {
      const BlockedSignals blocked;
      const std::array<cl_context_properties, 3> properties{
          CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform_), 0};
      ClOwned<cl_context> context(
          cl_.clCreateContext.Make(properties.data(), cl_uint{1}, &device_, nullptr, nullptr),
          {&cl_.clReleaseContext});
      service_ = NewQueue(context.get());
      context_ = std::move(context);
      Driver::GuardExit();
    }
    return context_.get();
  }

  ClOwned<cl_command_queue> NewQueue(cl_context context) const {
    return {cl_.clCreateCommandQueueWithProperties.Make(context, device_, nullptr),
            {&cl_.clReleaseCommandQueue}};
  }

  ClOwned<cl_mem> CreateBuffer(cl_mem_flags flags, std::size_t bytes) {
    return {cl_.clCreateBuffer.Make(Start(), flags, bytes, nullptr), {&cl_.clReleaseMemObject}};
  }

  const OpenClDriver& cl_;
  cl_platform_id platform_;
  cl_device_id device_;
  DeviceDescription description_;
  FloatSupport floats_;
  std::mutex mutex_;
  std::once_flag compiler_started_;
  ClOwned<cl_context> context_;
  ClOwned<cl_command_queue> service_;  ///< For placing and mapping new buffers.
};

/// Reads a list through clGetPlatformIDs or clGetDeviceIDs, which report an empty one as an error.
template <class Handle, class Call, class... Keys>
std::vector<Handle> List(const Call& call, Keys... keys) {
  cl_uint count = 0;
  if (call.Try(keys..., cl_uint{0}, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Handle> handles(count);
  call(keys..., count, handles.data(), nullptr);
  return handles;
}

void AddGpusFirst(std::vector<std::unique_ptr<Device>>& devices, std::unique_ptr<Device> device) {
  const auto is_gpu = [](const std::unique_ptr<Device>& known) { return known->Description().is_gpu; };
  const auto place = is_gpu(device) ? std::ranges::find_if_not(devices, is_gpu) : devices.end();
  devices.insert(place, std::move(device));
}

/// PoCL 7.1 recomputes some values after a barrier in place of saving them, and gets them wrong. It
/// also puts barriers of its own in loops, and then runs a group of one item twice. Only its environment
/// turns these off. A value that the user has set stays.
void MendPocl(const OpenClDriver& cl, cl_device_id device) {
  std::array<char, 256> version{};
  if (cl.clGetDeviceInfo.Try(device, cl_device_info{CL_DEVICE_VERSION}, version.size() - 1, version.data(),
                             nullptr) == CL_SUCCESS &&
      std::string_view(version.data()).find("PoCL") != std::string_view::npos) {
    setenv("POCL_PREGION_VALUE_REMAT", "0", 0);
    setenv("POCL_FORCE_PARALLEL_OUTER_LOOP", "0", 0);
  }
}

void ListDevices(Discovery& discovery) {
  static const auto* const cl = new OpenClDriver();
  const auto platforms = List<cl_platform_id>(cl->clGetPlatformIDs);
  if (platforms.empty()) discovery.absence = "the OpenCL loader finds no platform";
  for (cl_platform_id platform : platforms) {
    for (cl_device_id device :
         List<cl_device_id>(cl->clGetDeviceIDs, platform, cl_device_type{CL_DEVICE_TYPE_ALL})) {
      MendPocl(*cl, device);
      try {
        AddGpusFirst(discovery.devices, std::make_unique<ClDevice>(*cl, platform, device));
      } catch (const DriverError& error) {
        discovery.absence += (discovery.absence.empty() ? "" : "; ") + std::string(error.what());
      }
    }
  }
}

}  // namespace

Discovery DiscoverOpenCl() { return Discover(ListDevices); }

}  // namespace pbricks::runtime

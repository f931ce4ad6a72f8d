#include "runtime/providers/opencl/opencl.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "ir/definitions.hpp"
#include "runtime/providers/argument_tables.hpp"
#include "runtime/providers/environment.hpp"
#include "runtime/providers/opencl/api.hpp"
#include "runtime/providers/self_tests.hpp"
#include "runtime/providers/spirv_module.hpp"
#include "runtime/support/signals.hpp"

namespace pbricks::runtime {
namespace {

template <class Handle>
using ClOwned = Owned<Handle, cl_int(Handle)>;

constexpr cl_uint kNoEvents = 0;

struct FreeAddresses {
  const OpenClDriver* cl;
  cl_context context;
  void operator()(void* address) const { cl->clSVMFree.Try(context, address); }
};

struct ClBuffer final : Buffer {
  std::unique_ptr<void, FreeAddresses> address;  ///< Null on a device without shared virtual memory.
  ClOwned<cl_mem> memory;
};

cl_mem MemoryOf(Buffer& buffer) { return static_cast<ClBuffer&>(buffer).memory.get(); }
void* AddressOf(Buffer& buffer) { return static_cast<ClBuffer&>(buffer).address.get(); }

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
  ClQueue(const OpenClDriver& cl, Device& device, ClOwned<cl_command_queue> queue)
      : cl_(cl),
        tables_(device, *this,
                [](Buffer& buffer) { return std::bit_cast<std::uint64_t>(AddressOf(buffer)); }),
        queue_(std::move(queue)) {}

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
        tables_.Fit(arguments, loaded.DirectArguments()),
        [&](cl_uint index, Buffer* buffer) {
          cl_mem memory = buffer != nullptr ? MemoryOf(*buffer) : nullptr;
          cl_.clSetKernelArg(kernel, index, sizeof(cl_mem), static_cast<const void*>(&memory));
        },
        [&](cl_uint index, std::int64_t word) { cl_.clSetKernelArg(kernel, index, sizeof word, &word); });
    if (loaded.HasTable()) AnnounceAddresses(kernel, arguments.subspan(loaded.DirectArguments()));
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
    tables_.Recycle();
  }

 private:
  /// The driver must be told of the memory that a kernel reaches through its table.
  void AnnounceAddresses(cl_kernel kernel, std::span<const LaunchArgument> arguments) const {
    std::vector<void*> addresses;
    for (const LaunchArgument& argument : arguments) {
      if (argument.buffer != nullptr) addresses.push_back(AddressOf(*argument.buffer));
    }
    if (addresses.empty()) return;
    cl_.clSetKernelExecInfo(kernel, cl_kernel_exec_info{CL_KERNEL_EXEC_INFO_SVM_PTRS},
                            addresses.size() * sizeof(void*), static_cast<const void*>(addresses.data()));
  }

  template <class Call, class... Arguments>
  void Enqueue(const Call& call, Arguments... arguments) {
    cl_event event = nullptr;
    call(queue_.get(), arguments..., kNoEvents, nullptr, &event);
    last_ = ClOwned<cl_event>(event, {&cl_.clReleaseEvent});
    cl_.clFlush(queue_.get());
  }

  const OpenClDriver& cl_;
  ArgumentTables tables_;
  ClOwned<cl_command_queue> queue_;
  ClOwned<cl_event> last_;
};

class ClDevice final : public Device {
 public:
  ClDevice(const OpenClDriver& cl, cl_platform_id platform, cl_device_id device)
      : cl_(cl), platform_(platform), device_(device), about_(DescribeOpenClDevice(cl, device)) {
    TestSubGroups(*this, about_.device);
  }

  const DeviceDescription& Description() const override { return about_.device; }
  std::size_t FreeMemory() override { return about_.device.memory; }

  std::unique_ptr<Buffer> Allocate(std::size_t bytes) override {
    auto buffer = std::make_unique<ClBuffer>();
    if (about_.has_addresses) {
      // A buffer over shared virtual memory is that memory, so it has an address that a kernel can load.
      buffer->address = {cl_.clSVMAlloc.Get(Start(), cl_svm_mem_flags{CL_MEM_READ_WRITE}, bytes, cl_uint{0}),
                         {&cl_, Start()}};
      if (!buffer->address) throw OutOfMemory("clSVMAlloc failed: out of memory");
    }
    buffer->memory =
        CreateBuffer(about_.has_addresses ? CL_MEM_USE_HOST_PTR : 0, bytes, buffer->address.get());
    // A driver may allocate at first use, which would be too late to fall back.
    cl_mem memory = buffer->memory.get();
    cl_.clEnqueueMigrateMemObjects(service_.get(), cl_uint{1}, &memory,
                                   cl_mem_migration_flags{CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED}, kNoEvents,
                                   nullptr, nullptr);
    cl_.clFinish(service_.get());
    return buffer;
  }

  std::unique_ptr<PinnedBuffer> AllocatePinned(std::size_t bytes) override {
    ClOwned<cl_mem> memory = CreateBuffer(CL_MEM_ALLOC_HOST_PTR, bytes, nullptr);
    return std::make_unique<ClPinnedBuffer>(cl_, service_.get(), std::move(memory), bytes);
  }

  std::unique_ptr<Buffer> Borrow(void* /*pointer*/, std::size_t /*bytes*/) override {
    throw DriverError("OpenCL memory belongs to its context, so only cuda and hip can borrow it");
  }

  std::unique_ptr<Module> Load(const codegen::Program& program, const std::string& code) override {
    if (!about_.has_subnormals) RefuseExactFloats(program);
    if (about_.is_pocl && !PoclIsMended() &&
        (program.workers == 1 || ir::Uses(program.kernel.body, ir::Op::kBarrier)))
      throw DriverError(kPoclRemedy);
    auto module = std::make_unique<ClModule>(program);
    if (module->HasTable() && !about_.has_addresses) {
      throw DriverError(
          "the kernel has more streams than this device takes without shared virtual memory; "
          "join some of them in a stream of structs");
    }
    module->program = {CreateProgram(code), {&cl_.clReleaseProgram}};
    cl_program built = module->program.get();
    const bool exact = about_.divides_exactly && program.math != codegen::MathMode::kFast;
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

  std::unique_ptr<Queue> CreateQueue() override {
    return std::make_unique<ClQueue>(cl_, *this, NewQueue(Start()));
  }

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
    return {cl_.clCreateCommandQueue.Make(context, device_, cl_command_queue_properties{0}),
            {&cl_.clReleaseCommandQueue}};
  }

  ClOwned<cl_mem> CreateBuffer(cl_mem_flags flags, std::size_t bytes, void* memory) {
    return {cl_.clCreateBuffer.Make(Start(), CL_MEM_READ_WRITE | flags, bytes, memory),
            {&cl_.clReleaseMemObject}};
  }

  cl_program CreateProgram(const std::string& code) {
    if (!about_.takes_spirv_by_extension)
      return cl_.clCreateProgramWithIL.Make(Start(), code.data(), code.size());
    const char* name = "clCreateProgramWithILKHR";
    const DriverCall<decltype(clCreateProgramWithIL)> create(
        cl_, name, cl_.clGetExtensionFunctionAddressForPlatform.Get(platform_, name));
    return create.Make(Start(), code.data(), code.size());
  }

  const OpenClDriver& cl_;
  cl_platform_id platform_;
  cl_device_id device_;
  OpenClDescription about_;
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

void ListDevices(Discovery& discovery) {
  static const auto* const cl = new OpenClDriver();
  const auto platforms = List<cl_platform_id>(cl->clGetPlatformIDs);
  if (platforms.empty()) discovery.absence = "the OpenCL loader finds no platform";
  for (cl_platform_id platform : platforms) {
    for (cl_device_id device :
         List<cl_device_id>(cl->clGetDeviceIDs, platform, cl_device_type{CL_DEVICE_TYPE_ALL})) {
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

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "codegen/dispatch.hpp"

namespace pbricks::runtime {

/// A driver call failed. The message names the call and the driver's error.
class DriverError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An allocation failed, and the device still works.
class OutOfMemory : public DriverError {
 public:
  using DriverError::DriverError;
};

/// Memory on a device, freed by the destructor. No queued work may still use it then.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  /// Its address on the device, or null where that would mean nothing to another library.
  virtual void* SharedAddress() { return nullptr; }
};

/// Host memory that the device copies to and from at full speed, without blocking the caller.
class PinnedBuffer : public Buffer {
 public:
  virtual std::byte* Data() = 0;
};

/// Compiled code loaded on a device. Several threads may launch it at once.
class Module {
 public:
  Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  virtual ~Module() = default;
};

/// The value of one codegen::Argument.
struct LaunchArgument {
  /// Null for a scalar, and for a stream of which the launch holds nothing.
  Buffer* buffer = nullptr;
  /// The scalar, or bytes to add to the buffer's address. They are negative when the buffer holds
  /// a later piece of a stream.
  std::int64_t value = 0;
};

/// Runs commands in order, beside other queues. One thread uses it at a time. Host memory given
/// to a command must stay valid until Wait returns.
class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  virtual void Upload(Buffer& to, std::size_t offset, const void* from, std::size_t bytes) = 0;
  virtual void Download(void* to, Buffer& from, std::size_t offset, std::size_t bytes) = 0;
  virtual void Copy(Buffer& to, std::size_t to_offset, Buffer& from, std::size_t from_offset,
                    std::size_t bytes) = 0;
  /// Repeats a pattern of 1, 2 or 4 bytes, whose size divides `offset` and `bytes`.
  virtual void Fill(Buffer& to, std::size_t offset, std::size_t bytes,
                    std::span<const std::byte> pattern) = 0;
  virtual void Launch(Module& module, const ir::Triple& teams, std::span<const LaunchArgument> arguments) = 0;
  /// Starts the launches. Until this call or Wait, a queue may hold them back to submit several at once.
  virtual void Start() {}
  virtual void Wait() = 0;
};

struct DeviceDescription {
  std::string name;
  /// Equal for one device seen through two providers: its PCI address or UUID. May be empty.
  std::string identity;
  std::string driver_version;
  bool is_gpu = true;
  bool is_integrated = false;  ///< A GPU whose memory is the host's.
  std::size_t memory = 0;
  std::size_t largest_allocation = 0;
  codegen::Target target;
};

/// A device with memory of its own. Any thread may call it, and failures are DriverErrors.
/// It starts its driver context on first use, and outlives all that it makes.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual const DeviceDescription& Description() const = 0;
  /// What the driver reports as free, or the whole memory if it cannot tell.
  virtual std::size_t FreeMemory() = 0;
  /// Aligned to at least 16 bytes. `bytes` is not zero.
  virtual std::unique_ptr<Buffer> Allocate(std::size_t bytes) = 0;
  virtual std::unique_ptr<PinnedBuffer> AllocatePinned(std::size_t bytes) = 0;
  /// Wraps memory that another library allocated, without owning it.
  virtual std::unique_ptr<Buffer> Borrow(void* pointer, std::size_t bytes) = 0;
  /// `code` is what codegen::Emit gave for `program`.
  virtual std::unique_ptr<Module> Load(const codegen::Program& program, const std::string& code) = 0;
  virtual std::unique_ptr<Queue> CreateQueue() = 0;
};

/// What a provider found on this machine.
struct Discovery {
  std::vector<std::unique_ptr<Device>> devices;
  std::string absence;  ///< Why there are none.
};

struct Provider {
  std::string name;
  /// Opens the vendor's library and lists its devices. It does not throw.
  Discovery (*discover)();
  /// Its drivers call setenv while they are opened.
  bool sets_environment = false;
  /// If there is one, it spares `auto` a slow `discover` that would find no GPU.
  bool (*has_gpu)() = nullptr;
};

/// The providers with devices, best first. Nothing is opened until `discover` is called.
std::span<const Provider> DeviceProviders();

}  // namespace pbricks::runtime

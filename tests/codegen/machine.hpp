#pragma once

#include <memory>
#include <string>
#include <vector>

#include "codegen/dispatch.hpp"
#include "runtime/providers/device.hpp"

namespace pbricks::test {

/// The value of a codegen::Argument: a scalar, or the bytes to put in a buffer and read back.
struct Binding {
  std::vector<std::byte>* buffer = nullptr;
  std::uint64_t scalar = 0;
  std::size_t alignment = 16;  ///< Of the buffer, which may well have no better.
};

/// Runs compiled code without the runtime's scheduler. Buffers lie between guards, and a write to
/// one is a std::runtime_error.
class Machine {
 public:
  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  virtual ~Machine() = default;

  virtual void Load(const codegen::Program& program, const std::string& code) = 0;
  virtual void Run(const codegen::Dispatch& dispatch, const std::vector<Binding>& arguments) = 0;
};

/// An access just past a buffer crashes.
std::unique_ptr<Machine> MakeCpuMachine();
std::unique_ptr<Machine> MakeDeviceMachine(runtime::Device& device);
/// Interprets a program lowered for a GPU, and so checks the bounds and alignment of every access.
std::unique_ptr<Machine> MakeSimulatedGpu();

}  // namespace pbricks::test

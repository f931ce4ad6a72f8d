#pragma once

#include <memory>
#include <string>

#include "codegen/schedule.hpp"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace pbricks::codegen {

/// LLVM's back end for one target.
class Machine {
 public:
  /// `instructions` is the size of the kernel. A large one gets less optimisation, so that compile time
  /// stays about linear.
  Machine(const Target& target, std::int64_t instructions);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  /// Gives an empty module the target's triple, data layout and flags.
  void Configure(llvm::Module& module) const;
  void Optimize(llvm::Module& module, const Schedule& schedule) const;
  /// Uses up the module. Throws Unsupported with the back end's complaint.
  std::string Generate(llvm::Module& module, bool assembly) const;

 private:
  const Target& target_;
  bool quick_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace pbricks::codegen

#pragma once

#include <string>

#include "codegen/program.hpp"

namespace llvm::orc {
class JITDylib;
}

namespace pbricks::codegen {

/// CPU code in executable memory, which the destructor frees.
class CpuModule {
 public:
  /// `object` is what Emit gave. Throws Unsupported.
  explicit CpuModule(const std::string& object);
  CpuModule(const CpuModule&) = delete;
  CpuModule& operator=(const CpuModule&) = delete;
  ~CpuModule();

  CpuEntry Entry() const { return entry_; }

 private:
  llvm::orc::JITDylib* library_ = nullptr;
  CpuEntry entry_ = nullptr;
};

}  // namespace pbricks::codegen

#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ir/kernel.hpp"

namespace pbricks::codegen {

/// Is told the name of each pass that changed the kernel.
using PassWatcher = std::function<void(std::string_view pass)>;

/// Runs the passes of one lowering. With PBRICKS_VERIFY=1 it verifies the kernel after each, and with
/// PBRICKS_DUMP it keeps a log of their times and results.
class Runner {
 public:
  explicit Runner(PassWatcher watcher = {});

  /// Throws ir::InvalidKernel, naming the pass, if verification fails.
  void Run(std::string_view name, const ir::Kernel& kernel, const std::function<void()>& pass);
  /// Adds a line of comment to the log.
  void Note(const std::string& line);
  /// Dumps the log.
  void Finish(const ir::Kernel& kernel) const;

 private:
  PassWatcher watcher_;
  bool verifies_;
  bool logs_;
  std::string log_;
};

}  // namespace pbricks::codegen

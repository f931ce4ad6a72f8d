// The subcommands. Each prints its answer, and throws what it cannot do.
#pragma once

#include <string>
#include <string_view>

namespace pbricks::tools {

struct EmitOptions {
  std::string target;
  std::string architecture;
  std::string folder;
};

struct OptOptions {
  std::string passes;
  std::string shapes;
  std::string schedule;
  std::string target = "cpu";
  std::string architecture;
};

void ListDevices();
void ListKernels(const std::string& binary);
void EmitKernels(const std::string& binary, const EmitOptions& options);
void RunPasses(const std::string& path, const OptOptions& options);
void ShowCache();
void ClearCache();

/// Without the control characters that a terminal would obey.
std::string Printable(std::string_view text);

}  // namespace pbricks::tools

#include "codegen/dump.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "ir/format/text.hpp"

namespace pbricks::codegen {
namespace {

std::filesystem::path Folder() {
  const char* folder = std::getenv("PBRICKS_DUMP");
  return folder != nullptr ? folder : "";
}

}  // namespace

bool Dumping() { return !Folder().empty(); }

void Dump(const ir::Kernel& kernel, std::string_view stage, std::string_view text) {
  static std::atomic<int> count = 0;
  std::string source = std::filesystem::path(kernel.location.file).stem().string().substr(0, 64);
  std::ranges::replace_if(source, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  if (source.empty()) source = "kernel";
  std::string number = std::to_string(++count);
  number.insert(0, 4 - std::min<std::size_t>(number.size(), 4), '0');
  const std::filesystem::path path =
      Folder() / (source + "-" + std::to_string(kernel.location.line) + "." + std::to_string(getpid()) + "-" +
                  number + "." + std::string(stage));
  std::error_code ignored;
  std::filesystem::create_directories(Folder(), ignored);
  if (!(std::ofstream(path) << text))
    std::fprintf(stderr, "pbricks: PBRICKS_DUMP: cannot write %s\n", path.c_str());
}

void DumpKernel(const ir::Kernel& kernel, std::string_view stage) {
  if (Dumping()) Dump(kernel, std::string(stage) + ".pir", ir::Print(kernel));
}

}  // namespace pbricks::codegen

#include "tools/commands.hpp"

#include <array>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>

#include "runtime/api/inspect.hpp"

namespace pbricks::tools {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void FailOnFile(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

std::string Counted(std::int64_t count, const char* one, const char* many) {
  return std::to_string(count) + " " + (count == 1 ? one : many);
}

std::string Bytes(std::int64_t bytes) {
  const int power = bytes >= std::int64_t{1} << 30 ? 3 : bytes >= 1 << 20 ? 2 : 1;
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.1f %ciB", static_cast<double>(bytes) / (1 << 10 * power),
                " KMG"[power]);
  return text.data();
}

std::string Place(const detail::KernelSummary& kernel) {
  return Printable(kernel.file.empty() ? "(no source line)"
                                       : kernel.file + ":" + std::to_string(kernel.line));
}

/// A program, library or object file, and the kernels in it. It has at least one.
class Binary {
 public:
  explicit Binary(const std::string& path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) throw std::system_error(error, "cannot read " + path);
    if (!fs::is_regular_file(status)) throw std::runtime_error(path + " is not a file");
    std::ifstream file(path, std::ios::binary);
    std::string magic(4, '\0');
    if (!file) FailOnFile("cannot read " + path);
    file.read(magic.data(), std::ssize(magic));
    if (magic == "BC\xC0\xDE")
      throw std::runtime_error(path + " is LLVM bitcode; give the linked program instead");
    if (magic != "\177ELF" && magic != "!<ar")
      throw std::runtime_error(path + " is not a program, library or object file");
    bytes_.resize(fs::file_size(path));
    if (!file.seekg(0).read(bytes_.data(), std::ssize(bytes_))) FailOnFile("cannot read " + path);
    kernels_ = detail::FindKernels(bytes_);
    if (kernels_.empty()) {
      throw std::runtime_error(path +
                               " holds no pbricks kernels; only code built by Clang with the plugin does");
    }
  }

  const std::vector<detail::KernelSummary>& Kernels() const { return kernels_; }

 private:
  std::string bytes_;
  std::vector<detail::KernelSummary> kernels_;
};

/// "blur-14" for blur.cpp:14. The name comes from the binary, so it must not lead out of the folder.
std::string FileStem(const detail::KernelSummary& kernel) {
  std::string stem = fs::path(kernel.file).stem().string().substr(0, 100);
  for (char& letter : stem) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0) letter = '_';
  }
  return (stem.empty() ? "kernel" : stem) + "-" + std::to_string(kernel.line);
}

void WriteFile(const fs::path& path, const std::string& bytes) {
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush))
    FailOnFile("cannot write " + path.string());
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string printable(text);
  for (char& letter : printable) {
    if (std::iscntrl(static_cast<unsigned char>(letter)) != 0) letter = ' ';
  }
  return printable;
}

void ListDevices() {
  for (const detail::ProviderSummary& provider : detail::SurveyProviders()) {
    if (provider.devices.empty())
      std::printf("%-13s absent: %s\n", provider.name.c_str(), Printable(provider.absence).c_str());
    int index = 0;
    for (const detail::DeviceSummary& device : provider.devices) {
      const bool is_host = provider.name == "cpu";
      const std::string name = is_host ? provider.name : provider.name + ":" + std::to_string(index++);
      std::string line = device.name + ", " + device.target;
      if (!is_host)
        line += ", " + Bytes(static_cast<std::int64_t>(device.memory)) + ", driver " + device.driver;
      if (!device.same_as.empty()) line += " (the same GPU as " + device.same_as + ")";
      std::printf("%-13s %s\n", name.c_str(), Printable(line).c_str());
    }
  }
}

void ListKernels(const std::string& binary) {
  const Binary file(binary);
  for (const detail::KernelSummary& kernel : file.Kernels()) {
    const std::string reach =
        kernel.fallback.empty() ? "can be offloaded" : "runs on '" + kernel.fallback + "'";
    std::printf("%s: %s: %s\n", Place(kernel).c_str(), reach.c_str(), Printable(kernel.name).c_str());
    if (!kernel.obstacle.empty()) std::printf("    %s\n", Printable(kernel.obstacle).c_str());
  }
}

void EmitKernels(const std::string& binary, const EmitOptions& options) {
  const std::map<std::string, std::string> extensions{{"ir", ".pir"},     {"cpu", ".s"},
                                                      {"ptx", ".ptx"},    {"spirv", ".spv"},
                                                      {"vulkan", ".spv"}, {"amdgcn", ".hsaco"}};
  detail::CheckTarget(options.target, options.architecture);
  const Binary file(binary);
  std::error_code error;
  fs::create_directories(options.folder, error);
  if (error) throw std::system_error(error, "cannot make the folder " + options.folder);

  std::map<std::string, int> uses;
  int failures = 0;
  for (const detail::KernelSummary& kernel : file.Kernels()) {
    std::string stem = FileStem(kernel);
    if (const int use = ++uses[stem]; use > 1) stem += "." + std::to_string(use);
    detail::Emitted emitted;
    try {
      emitted = detail::EmitKernel(kernel.stored, options.target, options.architecture);
    } catch (const std::exception& failure) {
      std::fprintf(stderr, "%s: failed: %s\n", Place(kernel).c_str(), Printable(failure.what()).c_str());
      ++failures;
      continue;
    }
    if (!emitted.refusal.empty()) {
      std::fprintf(stderr, "%s: skipped: %s\n", Place(kernel).c_str(), Printable(emitted.refusal).c_str());
      continue;
    }
    const fs::path path = fs::path(options.folder) / (stem + extensions.at(options.target));
    WriteFile(path, emitted.code);
    std::printf("%s\n", Printable(path.string()).c_str());
  }
  if (failures > 0)
    throw std::runtime_error(Counted(failures, "kernel", "kernels") + " could not be compiled");
}

void RunPasses(const std::string& path, const OptOptions& options) {
  std::ifstream file(path);
  if (!file) FailOnFile("cannot read " + path);
  const std::string kernel(std::istreambuf_iterator<char>(file), {});
  const auto text = [](const std::string& string) { return detail::Text{string.data(), string.size()}; };
  const detail::PassOrder order{text(kernel),           text(options.passes), text(options.shapes),
                                text(options.schedule), text(options.target), text(options.architecture)};
  std::string result;
  detail::RunPasses(&order, detail::SinkFor(result));
  std::fputs(result.c_str(), stdout);
}

void ShowCache() {
  const detail::CacheSummary cache = detail::SurveyCache();
  const std::string state = cache.problem.empty() ? Counted(cache.entries, "entry", "entries") + ", " +
                                                        Bytes(cache.bytes) + " of " + Bytes(cache.capacity)
                                                  : "not used: " + cache.problem;
  std::printf("%s: %s\n", cache.path.empty() ? "cache" : Printable(cache.path).c_str(), state.c_str());
}

void ClearCache() {
  const detail::CacheSummary before = detail::SurveyCache();
  detail::ClearCache();
  if (detail::SurveyCache().entries > 0)
    throw std::runtime_error("cannot remove all the entries in " + before.path);
  if (before.entries == 0) return ShowCache();
  std::printf("%s: removed %s, %s\n", Printable(before.path).c_str(),
              Counted(before.entries, "entry", "entries").c_str(), Bytes(before.bytes).c_str());
}

}  // namespace pbricks::tools

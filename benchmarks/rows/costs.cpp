// What pbricks adds to starting and to compiling a program. Each figure comes from processes of its own.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "benchmarks/bench.hpp"
#include "benchmarks/modules.hpp"

namespace benchmark {
namespace {

std::string ShellWord(const std::string& text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

/// The first line that the command prints.
std::string Execute(const std::vector<std::string>& words) {
  std::string command = "exec";
  for (const std::string& word : words) command += " " + ShellWord(word);
  std::FILE* pipe = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor): every word is quoted
  char line[256] = "";
  const bool printed = pipe && std::fgets(line, sizeof line, pipe);
  if (!pipe || pclose(pipe) != 0) throw std::runtime_error("this failed: " + command);
  return printed ? line : "";
}

/// Records how much longer the first command takes than the second, at best.
void RecordAdded(Bench& bench, const std::vector<std::string>& with, const std::vector<std::string>& without,
                 int runs, double bound) {
  Finding finding{
      .against = "without pbricks", .unit = "ms", .bound = bound, .seconds = 1e9, .peer_seconds = 1e9};
  for (int run = 0; run < runs; ++run) {
    finding.seconds = std::min(finding.seconds, Seconds([&] { Execute(with); }));
    finding.peer_seconds = std::min(finding.peer_seconds, Seconds([&] { Execute(without); }));
  }
  finding.value = 1e3 * (finding.seconds - finding.peer_seconds);
  bench.Record(finding);
}

void ProcessStart(Bench& bench) {
  RecordAdded(bench, {ProgramFolder() + "/pbricks_probe_kernels"}, {ProgramFolder() + "/pbricks_probe_plain"},
              10, 20);
}

void BuildTime(Bench& bench) {
  const std::string root = PBRICKS_SOURCE_DIR, source = root + "/benchmarks/probes/ten_kernels.cpp";
  if (access(PBRICKS_CLANG, X_OK) != 0 || access(source.c_str(), R_OK) != 0) {
    return bench.Record({.note = "skipped (it needs Clang and the source tree)"});
  }
  const std::vector<std::string> plain{PBRICKS_CLANG, "-std=c++20", "-O2", "-c", source, "-o", "/dev/null"};
  std::vector<std::string> kernels = plain;
  kernels.insert(kernels.end(), {"-I" + root + "/include", PBRICKS_PLUGIN_FLAGS});
  RecordAdded(bench, kernels, plain, bench.Size({.cpu = 3, .quick = 1}), 1000);
}

/// A new process launches every row's kernel on an empty disk cache, and another on what that one left.
void JitTime(Bench& bench) {
  std::string cache = Execute({"mktemp", "-d"});
  cache.pop_back();
  const std::shared_ptr<void> removal(nullptr, [&](void*) { std::filesystem::remove_all(cache); });
  for (const auto& [source, bound] : {std::pair{"cold", 60.0}, std::pair{"from the disk cache", 3.0}}) {
    const std::string median =
        Execute({"env", "PBRICKS_CACHE_MB=256", "PBRICKS_CACHE_DIR=" + cache,
                 ProgramFolder() + "/pbricks-benchmark", "--first-launch", "--provider", bench.Provider()});
    bench.Record(
        {.against = source, .note = "median", .value = std::stod(median), .unit = "ms", .bound = bound});
  }
}

/// The first launch of a process that has no disk cache.
Finding FirstAgainstFixed(const std::string& kernel, int power) {
  const auto seconds = [&](const std::string& where) {
    return std::stod(Execute({"env", "PBRICKS_CACHE_MB=0", ProgramFolder() + "/pbricks_probe_first_launch",
                              kernel, where, std::to_string(1 << power / 2)}));
  };
  Finding finding{.row = "auto-first-" + kernel + "-2^" + std::to_string(power),
                  .seconds = seconds("AutoBrick")};
  for (const std::string provider : {"cpu", "seq", "native", "cuda"}) {
    // Starting a driver takes longer than all of a small launch, and one core is too slow for a large one.
    const bool is_hopeless = provider == "cuda" ? power < 22 : provider == "seq" && power > 20;
    if (is_hopeless || !pb::IsAvailable(provider)) continue;
    const double peer = seconds(provider);
    if (finding.value && peer >= finding.peer_seconds) continue;
    finding.against = "fixed " + provider;
    finding.peer_seconds = peer;
    finding.value = peer / finding.seconds;
  }
  return finding;
}

void AutoFirst(Bench& bench) {
  for (const char* kernel : {"doubling", "mandelbrot"}) {
    for (int power = 8; power <= bench.Size({.cpu = 26, .quick = 18}); power += 2)
      bench.Record(FirstAgainstFixed(kernel, power));
  }
}

const bool kAdded = AddRows({
    {"jit-time", JitTime, Targets{}, Targets{}},
    {"auto-first", AutoFirst, Targets{}, kNotThere},
    {"process-start", ProcessStart, Targets{}, kNotThere},
    {"build-time", BuildTime, Targets{}, kNotThere},
});

}  // namespace
}  // namespace benchmark

#include "benchmarks/run.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "benchmarks/bench.hpp"
#include "benchmarks/output.hpp"

namespace benchmark {
namespace {

std::vector<const Row*> SelectRows(const std::vector<std::string>& patterns) {
  std::vector<const Row*> rows;
  for (const std::string& pattern : patterns.empty() ? std::vector<std::string>{"*"} : patterns) {
    const std::size_t before = rows.size();
    for (const Row& row : Rows()) {
      if (fnmatch(pattern.c_str(), row.name.c_str(), 0) == 0) rows.push_back(&row);
    }
    if (rows.size() == before)
      throw std::runtime_error("no row matches '" + pattern + "'; --list names them");
  }
  return rows;
}

std::vector<std::string> DefaultProviders() {
  for (const auto& device : pb::Devices()) {
    if (device.provider == "cuda") return {"cpu", "cuda"};
  }
  std::puts("cuda skipped (no such device)");
  return {"cpu"};
}

Mode ModeOf(const Request& request) {
  if (request.first_launch) return Mode::kFirstLaunch;
  if (request.check) return Mode::kCheck;
  return request.quick ? Mode::kQuick : Mode::kFull;
}

std::vector<Finding> RunRow(const Row& row, const std::string& provider, Mode mode) {
  Bench bench(row, provider, mode);
  const auto& targets = bench.OnGpu() ? row.gpu : row.cpu;
  // A row without peers has only figures, and those need the clock.
  if (!targets || (targets->empty() && (mode == Mode::kCheck || mode == Mode::kFirstLaunch))) return {};
  try {
    row.run(bench);
  } catch (const std::exception& error) {
    bench.Record({.note = error.what(), .failed = true});
  }
  return std::move(bench.Findings());
}

/// Over the rows that time a kernel against plain CUDA.
std::optional<Finding> GeometricMean(const std::vector<Finding>& findings) {
  double logarithms = 0;
  int count = 0;
  for (const Finding& finding : findings) {
    if (finding.against != "cuda plain" || finding.row.starts_with("host-")) continue;
    logarithms += std::log(*finding.value);
    ++count;
  }
  if (count < 2) return std::nullopt;
  return Finding{.row = "geometric-mean",
                 .provider = findings[0].provider,
                 .against = "cuda plain",
                 .note = "of " + std::to_string(count) + " rows",
                 .value = std::exp(logarithms / count),
                 .bound = 1.4};
}

bool PrintFirstLaunch(const std::vector<const Row*>& rows, const std::string& provider) {
  std::vector<double> times;
  for (const Row* row : rows) {
    for (const Finding& finding : RunRow(*row, provider, Mode::kFirstLaunch)) {
      if (finding.value) times.push_back(*finding.value);
    }
  }
  std::ranges::sort(times);
  return !times.empty() && std::printf("%f\n", times[times.size() / 2]) > 0;
}

}  // namespace

bool Run(const Request& request) {
  const std::vector<const Row*> rows = SelectRows(request.rows);
  if (request.list) {
    for (const Row* row : rows)
      std::printf("%-16s%s%s\n", row->name.c_str(), row->cpu ? " cpu" : "", row->gpu ? " gpu" : "");
    return true;
  }
  const std::vector<std::string> providers =
      request.providers.empty() ? DefaultProviders() : request.providers;
  if (request.first_launch) return PrintFirstLaunch(rows, providers[0]);

  const std::shared_ptr<std::FILE> json(
      request.json.empty() ? nullptr : std::fopen(request.json.c_str(), "w"),
      [](std::FILE* file) { return file ? std::fclose(file) : 0; });
  if (!request.json.empty() && !json) throw std::runtime_error("cannot write " + request.json);
  bool succeeded = true;
  const auto show = [&](const Finding& finding) {
    PrintFinding(finding);
    if (json) WriteJson(json.get(), finding);
    succeeded &= !finding.failed;
  };

  for (const auto& device : pb::Devices())
    std::printf("%s: %s\n", device.provider.c_str(), device.name.c_str());
  PrintHeading();
  for (const std::string& provider : providers) {
    std::vector<Finding> findings;
    for (const Row* row : rows) {
      for (const Finding& finding : RunRow(*row, provider, ModeOf(request)))
        show(findings.emplace_back(finding));
    }
    if (const auto mean = GeometricMean(findings)) show(*mean);
  }
  return succeeded;
}

}  // namespace benchmark

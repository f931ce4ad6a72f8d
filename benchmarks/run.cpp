#include "benchmarks/run.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <map>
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
      if (pattern == "everyday" ? row.is_everyday : fnmatch(pattern.c_str(), row.name.c_str(), 0) == 0)
        rows.push_back(&row);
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

std::vector<Finding> RunRow(const Row& row, const std::string& provider, const Settings& settings) {
  if (settings.sweep && !row.is_everyday) return {};
  const Mode mode = settings.mode;
  Bench bench(row, provider, settings);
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

/// The geometric mean and the worst row of each set.
std::vector<Finding> Summarize(const std::vector<Finding>& findings) {
  std::map<std::string, std::vector<Finding>> sets;
  for (const Finding& finding : findings) {
    if (finding.value && !finding.set.empty()) sets[finding.set].push_back(finding);
  }
  std::vector<Finding> summary;
  for (const auto& [set, members] : sets) {
    if (members.size() < 2) continue;
    double logarithms = 0;
    for (const Finding& member : members) logarithms += std::log(*member.value);
    const Finding& worst = *std::ranges::min_element(members, {}, &Finding::value);
    summary.push_back({.row = "geometric-mean",
                       .provider = worst.provider,
                       .against = set,
                       .note = "of " + std::to_string(members.size()) + " rows",
                       .value = std::exp(logarithms / members.size())});
    summary.push_back({.row = "worst-row",
                       .provider = worst.provider,
                       .against = set,
                       .note = worst.row,
                       .value = worst.value});
  }
  return summary;
}

bool PrintFirstLaunch(const std::vector<const Row*>& rows, const std::string& provider) {
  std::vector<double> times;
  for (const Row* row : rows) {
    for (const Finding& finding : RunRow(*row, provider, {.mode = Mode::kFirstLaunch})) {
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
  if (request.settings.mode == Mode::kFirstLaunch) return PrintFirstLaunch(rows, providers[0]);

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
      for (const Finding& finding : RunRow(*row, provider, request.settings))
        show(findings.emplace_back(finding));
    }
    for (const Finding& finding : Summarize(findings)) show(finding);
  }
  return succeeded;
}

}  // namespace benchmark

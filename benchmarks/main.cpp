#include <CLI/CLI.hpp>
#include <cstdio>

#include "benchmarks/run.hpp"

int main(int argc, char** argv) {
  // Every contender is timed at its best: a peer's fastest build, and our fastest tuning.
  setenv("PBRICKS_TUNE", "eager", 0);
  benchmark::Request request;
  CLI::App app(
      "Runs each kernel beside its peers, checks the results and prints the ratios. Above 1x, pbricks is "
      "faster. PBRICKS_CPU=x86-64-v3 holds both sides to AVX2.");
  app.add_option("rows", request.rows, "Names of rows, or shell patterns (default: all)");
  app.add_option("-p,--provider", request.providers,
                 "cpu or a GPU provider; may be repeated (default: cpu and cuda)")
      ->allow_extra_args(false);
  app.add_option("--json", request.json, "Also write each line to this file, as a JSON object");
  auto* quick =
      app.add_flag("-q,--quick", request.quick, "Small data and few runs; the targets are not set for these");
  app.add_flag("--check", request.check, "Only compare results, on tiny data")->excludes(quick);
  app.add_flag("--list", request.list, "Name the rows");
  app.add_flag("--first-launch", request.first_launch)->group("");
  CLI11_PARSE(app, argc, argv);
  try {
    return benchmark::Run(request) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pbricks-benchmark: %s\n", error.what());
    return 2;
  }
}

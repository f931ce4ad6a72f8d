#include <CLI/CLI.hpp>
#include <cstdio>

#include "benchmarks/run.hpp"

int main(int argc, char** argv) {
  using benchmark::Mode;
  // A disk cache would remember what an earlier run has tuned.
  setenv("PBRICKS_CACHE_MB", "0", 0);
  benchmark::Request request;
  CLI::App app(
      "Runs each kernel beside its peers, checks the results and prints the ratios. Above 1x, pbricks is "
      "faster. PBRICKS_CPU=x86-64-v3 holds both sides to AVX2.");
  app.add_option("rows", request.rows, "Names of rows, shell patterns, or 'everyday' (default: all)");
  app.add_option("-p,--provider", request.providers,
                 "cpu or a GPU provider; may be repeated (default: cpu and cuda)")
      ->allow_extra_args(false);
  app.add_option("--json", request.json, "Also write each line to this file, as a JSON object");
  benchmark::Settings& settings = request.settings;
  const auto add_mode = [&](const char* flag, Mode mode, const char* help) {
    return app.add_flag_callback(flag, [&settings, mode] { settings.mode = mode; }, help);
  };
  auto* quick = add_mode("-q,--quick", Mode::kQuick, "Few runs, and small data outside the everyday rows");
  add_mode("--check", Mode::kCheck, "Only compare results, on tiny data")->excludes(quick);
  add_mode("--first-launch", Mode::kFirstLaunch, "")->group("");
  const std::map<std::string, pb::Math> maths{
      {"exact", pb::Math::kExact}, {"fused", pb::Math::kFused}, {"fast", pb::Math::kFast}};
  app.add_option_function<std::string>(
         "--math", [&](const std::string& name) { settings.math = maths.at(name); },
         "Our Math mode (default: fused)")
      ->check(CLI::IsMember(maths));
  auto* seconds = app.add_option("--seconds", settings.seconds,
                                 "How long a kernel runs before it is timed (default: 1; quick: 0.1)")
                      ->check(CLI::PositiveNumber);
  app.add_option("--libraries", settings.libraries, "The times that peers/libraries.py wrote")
      ->check(CLI::ExistingFile);
  app.add_flag("--list", request.list, "Name the rows");
  auto* everyday = app.add_option_group("For the everyday rows");
  everyday->add_option("--scale", settings.scale, "Multiplies the number of elements")
      ->check(CLI::PositiveNumber);
  everyday->add_flag("--sweep", settings.sweep, "Run each at other sizes, shapes, types and spellings");
  CLI11_PARSE(app, argc, argv);
  if (settings.mode == Mode::kQuick && seconds->empty()) settings.seconds = 0.1;
  try {
    return benchmark::Run(request) ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pbricks-benchmark: %s\n", error.what());
    return 2;
  }
}

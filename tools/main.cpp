#include <CLI/CLI.hpp>
#include <cstdio>

#include "tools/commands.hpp"

namespace {

int Run(int argc, char** argv) {
  namespace tools = pbricks::tools;
  CLI::App app("Looks at devices, at the kernels in a program, and at the cache of compiled kernels.",
               "pbricks");
  app.set_version_flag("--version", PBRICKS_VERSION_TEXT);
  app.require_subcommand(0, 1);
  std::string binary;
  tools::EmitOptions options;

  app.add_subcommand("devices", "List the devices, and why a provider has none")
      ->callback(tools::ListDevices);

  CLI::App* kernels =
      app.add_subcommand("kernels", "List the kernels in a binary, and whether each can be offloaded");
  kernels->callback([&] { tools::ListKernels(binary); });
  CLI::App* emit =
      app.add_subcommand("emit", "Compile the kernels in a binary, each to a file; needs no device");
  emit->callback([&] { tools::EmitKernels(binary, options); });
  for (CLI::App* command : {kernels, emit}) {
    command->add_option("BINARY", binary, "A program, library or object file")->required();
  }
  emit->add_option("--target", options.target, "The kind of code")
      ->required()
      ->check(CLI::IsMember({"ir", "cpu", "ptx", "spirv", "vulkan", "amdgcn"}));
  emit->add_option("--arch", options.architecture,
                   "A processor or SPIR-V version; by default this CPU, sm_75, 1.2 or gfx90a");
  emit->add_option("--out", options.folder, "The folder to write to, made if need be")->required();

  std::string path;
  tools::OptOptions steps;
  CLI::App* opt =
      app.add_subcommand("opt", "Run passes of the compiler on a kernel's text, and print the result");
  opt->callback([&] { tools::RunPasses(path, steps); });
  opt->add_option("FILE", path, "A .pir file")->required()->check(CLI::ExistingFile);
  opt->add_option("--passes", steps.passes, "Names parted by commas; by default all of lowering");
  opt->add_option("--shapes", steps.shapes, "Lengths, x first, by parameter: domain=100x20,1=64");
  opt->add_option("--schedule", steps.schedule,
                  "Such as 'workers=16 tile=1x4x1'; by default the first proposed");
  opt->add_option("--target", steps.target, "The kind of device")
      ->check(CLI::IsMember({"cpu", "ptx", "spirv", "vulkan", "amdgcn"}));
  opt->add_option("--arch", steps.architecture, "As for emit");

  CLI::App* cache = app.add_subcommand("cache", "Show the disk cache");
  CLI::App* clear = cache->add_subcommand("clear", "Empty it");
  cache->callback([&] { clear->parsed() ? tools::ClearCache() : tools::ShowCache(); });

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return 2;
  }
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return Run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pbricks: %s\n", pbricks::tools::Printable(error.what()).c_str());
    return 1;
  }
}

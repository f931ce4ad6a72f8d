#include <algorithm>

#include "tests/support/catch.hpp"
#include "tests/support/system.hpp"

namespace pbricks::test {
namespace {

namespace fs = std::filesystem;

Finished Command(std::vector<std::string> words) {
  words.insert(words.begin(), COMMAND_PROGRAM);
  return Process(words).Finish();
}

void CheckSays(const Finished& finished, int status, const std::vector<std::string>& parts) {
  CAPTURE(finished.output);
  CHECK(finished.status == status);
  for (const std::string& part : parts) {
    CAPTURE(part);
    CHECK(finished.Says(part));
  }
}

}  // namespace

TEST_CASE("devices gives each provider's devices, or the reason for having none") {
  const TemporaryFolder no_vendors;
  const ScopedVariable vendors("OCL_ICD_VENDORS", no_vendors.Path());
  CheckSays(Command({"devices"}), 0,
            {"cuda", "\nhip", "\nlevel-zero", "\nopencl        absent: the ", "\ncpu "});
}

TEST_CASE("kernels gives each kernel's line and where it can run") {
  const Finished finished = Command({"kernels", SAMPLE_PROGRAM});
  CheckSays(
      finished, 0,
      {"sample.cpp:9: can be offloaded", "sample.cpp:17: runs on 'native'", "sample.cpp:19: runs on 'seq'"});
  CHECK(std::ranges::count(finished.output, '\n') == 4 + 2);
}

TEST_CASE("emit writes one file for each kernel") {
  struct Case {
    std::string target, architecture, extension, content;
  };
  const Case wanted =
      GENERATE(Case{"ir", "", ".pir", "kernel \""}, Case{"cpu", "", ".s", "pbricks_kernel:"},
               Case{"ptx", "sm_90", ".ptx", ".target sm_90"}, Case{"vulkan", "1.3", ".spv", "GLSL.std.450"},
               Case{"spirv", "1.0", ".spv", "\x03\x02\x23\x07"},
               Case{"amdgcn", "gfx1100", ".hsaco", "amdgcn-amd-amdhsa--gfx1100"},
               Case{"amdgcn", "gfx90a:sramecc+:xnack-", ".hsaco", "gfx90a:sramecc+:xnack-"});
  const TemporaryFolder root;
  const fs::path folder = root.Path() / "new folder";
  const Finished finished = Command(
      {"emit", SAMPLE_PROGRAM, "--target", wanted.target, "--arch", wanted.architecture, "--out", folder});
  const bool is_ir = wanted.target == "ir";
  CheckSays(finished, 0, {is_ir ? "sample-17.pir" : "sample.cpp:17: skipped: "});
  CHECK(std::distance(fs::directory_iterator(folder), fs::directory_iterator()) == (is_ir ? 4 : 2));
  for (const std::string stem : {"sample-9", "sample-9.2"}) {
    CHECK(ReadFile(folder / (stem + wanted.extension)).find(wanted.content) != std::string::npos);
  }
}

TEST_CASE("A file that is no binary of ours is a clear error") {
  const TemporaryFolder root;
  const fs::path& folder = root.Path();
  std::ofstream(folder / "text") << "int main() {}";
  std::ofstream(folder / "empty") << "";
  std::ofstream(folder / "cut") << ReadFile(SAMPLE_PROGRAM).substr(0, 100);
  CheckSays(Command({"kernels", folder / "missing"}), 1, {"cannot read", "missing: No such file"});
  CheckSays(Command({"kernels", folder}), 1, {"is not a file"});
  CheckSays(Command({"kernels", folder / "text"}), 1, {"text is not a program"});
  CheckSays(Command({"kernels", folder / "empty"}), 1, {"empty is not a program"});
  CheckSays(Command({"kernels", folder / "cut"}), 1, {"cut holds no pbricks kernels"});
  CheckSays(Command({"emit", "/bin/sh", "--target", "ir", "--out", folder / "out"}), 1,
            {"holds no pbricks kernels"});
  CHECK_FALSE(fs::exists(folder / "out"));
}

TEST_CASE("Wrong options are named") {
  const TemporaryFolder root;
  for (const std::string target : {"cpu", "ptx", "spirv", "vulkan", "amdgcn"}) {
    CheckSays(Command({"emit", SAMPLE_PROGRAM, "--target", target, "--arch", "z80", "--out", root.Path()}), 1,
              {"'z80' is n"});
  }
  for (const std::string id : {"gfx90a:xnack", "gfx90a:fast+", "gfx90a:xnack+:xnack-", "gfx1100:xnack+"}) {
    CheckSays(Command({"emit", SAMPLE_PROGRAM, "--target", "amdgcn", "--arch", id, "--out", root.Path()}), 1,
              {"cannot have the mode"});
  }
  CheckSays(Command({"emit", SAMPLE_PROGRAM, "--target", "ir", "--out", "/dev/null/out"}), 1,
            {"cannot make the folder"});
  CheckSays(Command({"emit", SAMPLE_PROGRAM, "--target", "wasm", "--out", root.Path()}), 2, {"wasm"});
  CheckSays(Command({"emit", SAMPLE_PROGRAM, "--target", "ir"}), 2, {"--out"});
  CheckSays(Command({"cache", "purge"}), 2, {"purge"});
  CheckSays(Command({}), 2, {"devices"});
  CHECK(root.Files().empty());
}

TEST_CASE("cache counts entries, and clear removes only those") {
  const TemporaryFolder root;
  const ScopedVariable folder("PBRICKS_CACHE_DIR", root.Path());
  std::ofstream(root.Path() / "mine.txt") << "keep";
  std::ofstream(root.Path() / (std::string(32, 'a') + ".pbricks")) << std::string(2048, 'x');
  CheckSays(Command({"cache"}), 0, {root.Path().string() + ": 1 entry, 2.0 KiB of 512.0 MiB"});
  CheckSays(Command({"cache", "clear"}), 0, {"removed 1 entry"});
  CHECK(root.Files() == std::vector{root.Path() / "mine.txt"});
}

}  // namespace pbricks::test

// The disk cache as users meet it: from one process to the next.
#include "tests/support/catch.hpp"
#include "tests/support/system.hpp"

namespace pbricks::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCompiled = "21 after 1 compilations";
constexpr const char* kCached = "21 after 0 compilations";

struct EmptyCache {
  TemporaryFolder folder;
  ScopedVariable variable{"PBRICKS_CACHE_DIR", folder.Path()};
};

std::string Run(const std::vector<std::string>& words = {TRIPLING_PROGRAM}) {
  const Finished finished = Process(words).Finish();
  CHECK(finished.status == 0);
  return finished.output;
}

}  // namespace

TEST_CASE_METHOD(EmptyCache, "A second process compiles nothing") {
  CHECK(Run() == kCompiled);
  CHECK(Run() == kCached);
}

TEST_CASE_METHOD(EmptyCache, "16 processes on an empty cache are all right") {
  std::vector<Process> processes;
  for (int index = 0; index < 16; ++index) processes.push_back(Process({TRIPLING_PROGRAM}));
  for (const Process& process : processes) {
    const Finished finished = process.Finish();
    CAPTURE(finished.output);
    CHECK(finished.status == 0);
    CHECK((finished.output == kCompiled || finished.output == kCached));
  }
  CHECK(folder.Files().size() == 1);
  CHECK(Run() == kCached);
}

TEST_CASE_METHOD(EmptyCache, "A truncated or emptied entry is compiled again") {
  Run();
  const fs::path entry = folder.Files().at(0);
  for (const std::uintmax_t size : {fs::file_size(entry) / 2, std::uintmax_t{0}}) {
    fs::resize_file(entry, size);
    CHECK(Run() == kCompiled);
    CHECK(Run() == kCached);
  }
}

TEST_CASE_METHOD(EmptyCache, "A changed helper function is never served stale") {
  CHECK(Run() == kCompiled);
  CHECK(Run({QUINTUPLING_PROGRAM}) == "35 after 1 compilations");
  CHECK(Run() == kCached);
}

TEST_CASE_METHOD(EmptyCache, "Code for other lanes is not shared") {
  Run();
  const ScopedVariable lanes("PBRICKS_LANES", "2");
  CHECK(Run() == kCompiled);
}

TEST_CASE("A folder that cannot be written only costs time") {
  // Not even root can write in these.
  const ScopedVariable variable("PBRICKS_CACHE_DIR",
                                GENERATE("/proc/self/pbricks", "/dev/null/pbricks", "/proc/self"));
  CHECK(Run() == kCompiled);
  CHECK(Run() == kCompiled);
}

TEST_CASE_METHOD(EmptyCache, "A disk without room only costs time, and keeps no fragment") {
  {
    const ScopedVariable full("LD_PRELOAD", FULL_DISK_LIBRARY);
    const ScopedVariable sanitizer("ASAN_OPTIONS", "verify_asan_link_order=0");
    CHECK(Run() == kCompiled);
  }
  CHECK(Run({"sh", "-c", "ulimit -f 0; exec \"$0\"", TRIPLING_PROGRAM}) == kCompiled);
  CHECK(folder.Files().empty());
}

TEST_CASE_METHOD(EmptyCache, "A dump or a capacity of zero turns the cache off") {
  Run();
  const TemporaryFolder dump;
  const bool dumps = GENERATE(true, false);
  const ScopedVariable variable(dumps ? "PBRICKS_DUMP" : "PBRICKS_CACHE_MB",
                                dumps ? dump.Path().string() : "0");
  CHECK(Run() == kCompiled);
  CHECK(dump.Files().empty() != dumps);
}

}  // namespace pbricks::test

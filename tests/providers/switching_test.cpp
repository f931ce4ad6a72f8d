#include <malloc.h>
#include <unistd.h>

#include <fstream>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

std::int64_t ResidentBytes() {
  malloc_trim(0);
  std::int64_t size = 0;
  std::int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

}  // namespace

TEST_CASE("A live stream passes through every provider 100 times") {
  std::vector<std::string> providers{"seq", "native"};
  // Lavapipe must be opened before PoCL.
  for (const char* name : {"cpu", "cuda", "vulkan", "hip", "level-zero", "opencl"}) {
    std::string reason;
    if (IsAvailable(name, &reason)) {
      providers.emplace_back(name);
    } else {
      WARN("skipped " << name << ": " << reason);
    }
  }
  const auto step = [](std::uint32_t value, std::uint32_t salt) { return value * 1664525U + salt; };
  const auto brick = Strict([step](OutputStream<std::uint32_t> data, std::uint32_t salt) {
    data.Write(step(data.Current(), salt));
  });

  // One copy lost in each round would add up to 20 MiB.
  constexpr std::size_t kCount = 1 << 16;
  Stream data(Iota<std::uint32_t>(kCount));
  std::uint32_t salt = 0;
  std::uint32_t factor = 1;
  std::uint32_t offset = 0;
  std::int64_t settled = 0;
  for (int round = 0; round < 100; ++round) {
    if (round == 20) settled = ResidentBytes();
    for (const std::string& provider : providers) {
      SetProvider(provider);
      REQUIRE(brick.GetResults(data, ++salt).provider.starts_with(provider));
      factor = step(factor, 0);
      offset = step(offset, salt);
    }
  }
  CHECK(ResidentBytes() - settled < 4 << 20);

  std::vector<std::uint32_t> expected = Iota<std::uint32_t>(kCount);
  for (std::uint32_t& value : expected) value = value * factor + offset;
  CHECK((data.ToVector() == expected));
}

}  // namespace pbricks::test

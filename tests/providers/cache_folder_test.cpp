#include "runtime/cache/cache_folder.hpp"

#include "runtime/cache/disk_cache.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/system.hpp"

namespace pbricks::test {

namespace fs = std::filesystem;
using runtime::CacheFolder;

TEST_CASE("Entries and the folders made for them are private") {
  const TemporaryFolder root;
  const CacheFolder cache(root.Path() / "a" / "b", 1 << 20);
  cache.Write(ir::Hash("key"), "value");
  CHECK(cache.Read(ir::Hash("key")) == "value");
  CHECK_FALSE(cache.Read(ir::Hash("other")));
  int files = 0;
  for (const auto& file : fs::recursive_directory_iterator(root.Path())) {
    CHECK((file.status().permissions() & ~fs::perms::owner_all) == fs::perms::none);
    ++files;
  }
  CHECK(files == 3);
}

TEST_CASE("A folder that others can write is neither read nor written") {
  const TemporaryFolder root;
  const CacheFolder cache(root.Path(), 1 << 20);
  cache.Write(ir::Hash("old"), "value");
  fs::permissions(root.Path(), fs::perms::all);
  cache.Write(ir::Hash("new"), "value");
  CHECK(root.Files().size() == 1);
  CHECK_FALSE(cache.Read(ir::Hash("old")));
  CHECK(cache.Problem() == "other users can write to it");
}

TEST_CASE("Any change to an entry makes it a miss") {
  const TemporaryFolder root;
  const CacheFolder cache(root.Path(), 1 << 20);
  cache.Write(ir::Hash("key"), "value");
  const fs::path file = root.Files().at(0);
  const std::string whole = ReadFile(file);
  for (std::size_t index = 0; index < whole.size(); ++index) {
    std::string flipped = whole;
    flipped[index] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, index), whole + "x"}) {
      std::ofstream(file, std::ios::binary) << damaged;
      CHECK_FALSE(cache.Read(ir::Hash("key")));
    }
  }
  fs::remove(file);
  cache.Write(ir::Hash("other"), "value");
  fs::rename(root.Files().at(0), file);
  CHECK_FALSE(cache.Read(ir::Hash("key")));
}

TEST_CASE("The folder keeps to its capacity, and drops what was used longest ago") {
  const TemporaryFolder root;
  std::ofstream(root.Path() / "notes.txt") << "not ours";
  const CacheFolder cache(root.Path(), 10'000);
  const std::string content(1000, 'x');
  cache.Write(ir::Hash("favourite"), content);
  for (int index = 0; index < 30; ++index) {
    for (const fs::path& file : root.Files())
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
    REQUIRE(cache.Read(ir::Hash("favourite")));
    cache.Write(ir::Hash(std::to_string(index)), content);
    REQUIRE(cache.Measure().bytes <= 10'000);
  }
  CHECK(cache.Read(ir::Hash("29")));
  CHECK_FALSE(cache.Read(ir::Hash("0")));
  cache.Shrink(0);
  CHECK(root.Files() == std::vector{root.Path() / "notes.txt"});
}

TEST_CASE("The environment names the folder") {
  const ScopedVariable home("HOME", "/home/someone");
  const ScopedVariable relative("XDG_CACHE_HOME", "relative");
  const ScopedVariable unset("PBRICKS_CACHE_DIR", "");
  const ScopedVariable nonsense("PBRICKS_CACHE_MB", "-3x");
  CHECK(CacheFolder::FromEnvironment().Path() == "/home/someone/.cache/pbricks");
  CHECK(CacheFolder::FromEnvironment().Capacity() == 512 << 20);
  const ScopedVariable base("XDG_CACHE_HOME", "/base");
  CHECK(CacheFolder::FromEnvironment().Path() == "/base/pbricks");
  const ScopedVariable own("PBRICKS_CACHE_DIR", "/own");
  const ScopedVariable size("PBRICKS_CACHE_MB", "3");
  CHECK(CacheFolder::FromEnvironment().Path() == "/own");
  CHECK(CacheFolder::FromEnvironment().Capacity() == 3 << 20);
}

TEST_CASE("A note is kept under its key until it is replaced") {
  const TemporaryFolder root;
  const ScopedVariable folder("PBRICKS_CACHE_DIR", root.Path());
  CHECK_FALSE(runtime::ReadNote("../tile"));
  runtime::WriteNote("../tile", "1");
  runtime::WriteNote("../tile", "2");
  CHECK(runtime::ReadNote("../tile") == "2");
  CHECK(root.Files().size() == 1);
}

}  // namespace pbricks::test

#include <unistd.h>

#include <array>
#include <cstdio>
#include <string>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

template <class Action>
std::string StandardOutputOf(const Action& action) {
  std::FILE* file = std::tmpfile();
  REQUIRE(file != nullptr);
  std::fflush(stdout);
  const int saved = dup(STDOUT_FILENO);
  dup2(fileno(file), STDOUT_FILENO);
  action();
  std::fflush(stdout);
  dup2(saved, STDOUT_FILENO);
  close(saved);
  std::string text(256, '\0');
  const ssize_t length = pread(fileno(file), text.data(), text.size(), 0);
  std::fclose(file);
  return text.substr(0, length);
}

TEST_CASE("printf, puts and putchar write to standard output") {
  const auto brick = Strict([](Item item) {
    if (item.X() != 41) return;
    std::printf("%d %u %lld %.2f %s %c%%\n", -item.X(), -1U, 1LL << item.X(), item.X() / 4.0F,
                item.X() % 2 == 0 ? "even" : "odd", 'z');
    std::puts("100%");
    std::putchar('!');
  });
  CHECK(StandardOutputOf([&] { brick.GetResults(Shape{100}); }) ==
        "-41 4294967295 2199023255552 10.25 odd z%\n100%\n!");
}

}  // namespace
}  // namespace pbricks::test

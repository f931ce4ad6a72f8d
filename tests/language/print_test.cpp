#include <unistd.h>

#include <array>
#include <cstdio>
#include <string>

#include "tests/support/provider.hpp"

namespace pbricks::test {
namespace {

template <class Action>
std::string TextOf(std::FILE* stream, const Action& action) {
  std::FILE* file = std::tmpfile();
  REQUIRE(file != nullptr);
  std::fflush(stream);
  const int saved = dup(fileno(stream));
  dup2(fileno(file), fileno(stream));
  action();
  std::fflush(stream);
  dup2(saved, fileno(stream));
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
  CHECK(TextOf(stdout, [&] { brick.GetResults(Shape{100}); }) ==
        "-41 4294967295 2199023255552 10.25 odd z%\n100%\n!");
}

TEST_CASE("a format may number its arguments, and print wide text") {
  const auto brick = Strict([](Item item) {
    std::printf("%3$s %1$*2$d %1$x|", item.X() + 10, 4, "is");
    std::printf("%-6.3ls%lc%*.*f|", L"wide", L'!', -6, 1, 2.25);
  });
  CHECK(TextOf(stdout, [&] { brick.GetResults(Shape{1}); }) == "is   10 a|wid   !2.2   |");
}

TEST_CASE("fprintf and fputs write to either console stream") {
  const auto brick = Strict([](Item item) {
    std::fprintf(stderr, "cell %d;", item.X());
    std::fputs("out;", stdout);
    std::fflush(stdout);
  });
  std::string errors;
  CHECK(TextOf(stdout, [&] { errors = TextOf(stderr, [&] { brick.GetResults(Shape{2}); }); }) == "out;out;");
  CHECK(errors == "cell 0;cell 1;");
}

}  // namespace
}  // namespace pbricks::test

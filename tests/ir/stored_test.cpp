#include "ir/format/stored.hpp"

#include "ir/builder.hpp"
#include "ir/format/verify.hpp"
#include "tests/codegen/random/oracle.hpp"
#include "tests/codegen/random/random.hpp"
#include "tests/ir/readers.hpp"
#include "tests/ir/support.hpp"
#include "tests/support/system.hpp"

namespace pbricks::ir {
namespace {

using test::RequireRejectionOf;

std::string Fixture(const std::string& name) { return test::ReadFile(PBRICKS_FIXTURES "/" + name); }

std::string Mutate(test::Random& random, std::string bytes) {
  for (int edits = random.Pick({1, 1, 2, 5}); edits > 0; --edits) {
    const int at = random.Below(std::ssize(bytes));
    const std::string piece = bytes.substr(random.Below(std::ssize(bytes)), random.Between(1, 12));
    switch (random.Below(4)) {
      case 0: bytes[at] = static_cast<char>(random.Next()); break;
      case 1: bytes[at] = static_cast<char>(bytes[at] + random.Between(-2, 2)); break;
      case 2: bytes.insert(at, piece); break;
      default: bytes.erase(at + 1, piece.size());
    }
  }
  return bytes;
}

TEST_CASE("Every format stays readable") {
  // Users' binaries hold these formats. Never write a fixture anew: a new format gets its own.
  const std::string name = "format" + std::to_string(GENERATE(range(1U, kStoredVersion + 1)));
  const std::string bytes = Fixture(name + ".pbk");
  const Kernel expected = Parse(Fixture(name + ".pir"));
  CHECK(Print(Restore(bytes)) == Print(expected));
  CHECK(Store(expected) == bytes);
}

TEST_CASE("Random kernels survive the stored form, however their registers are numbered") {
  for (const std::uint64_t seed : test::Seeds(60)) {
    const Kernel kernel = test::GenerateTrial(seed, 10'000).kernel;
    const std::string bytes = Store(kernel);
    REQUIRE(Print(Restore(bytes)) == Print(kernel));
    Kernel renumbered = kernel;
    Regs renamed;
    renumbered.body = Clone(renumbered, kernel.body, renamed);
    REQUIRE(Store(renumbered) == bytes);
  }
}

TEST_CASE("Long and deep kernels are stored compactly") {
  constexpr std::size_t kStatements = 20'000;
  Kernel kernel = Parse(test::NestedBlocks(kMaxNesting));
  Builder builder(kernel, kernel.body);
  Reg value = builder.Emit(Op::kIndex, Type::kI64);
  for (std::size_t i = 0; i < kStatements; ++i) value = builder.With(Op::kMul, value, 77);
  const std::string bytes = Store(kernel);
  CHECK(bytes.size() < 12 * kStatements);
  CHECK(Restore(bytes) == kernel);
}

TEST_CASE("Any damage to a stored kernel is refused") {
  const std::string bytes = Store(Parse("%a = index\n%b = add %a, 7"));
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    CAPTURE(at);
    std::string changed = bytes;
    changed[at] ^= 1;
    REQUIRE_THROWS_AS(Restore(changed), InvalidKernel);
    REQUIRE_THROWS_AS(Restore(bytes.substr(0, at)), InvalidKernel);
  }
}

TEST_CASE("A kernel from a later release asks for an update") {
  std::string bytes = Store(Parse("barrier"));
  std::string content = bytes.substr(test::kStoredHeaderBytes);
  content.replace(content.find("barrier"), 7, "barrage");
  RequireRejectionOf([&] { Restore(test::Seal(content)); }, "uses \"barrage\"");
  bytes[8] = kStoredVersion + 1;
  RequireRejectionOf([&] { Restore(bytes); }, "update the library");
}

TEST_CASE("A false count allocates nothing") {
  std::string content = Store({}).substr(test::kStoredHeaderBytes);
  content.replace(content.size() - 1, 1, "\xff\xff\xff\xff\xff\xff\xff\x7f");
  RequireRejectionOf([&] { Restore(test::Seal(content)); }, "ends early");
}

TEST_CASE("Stored kernels are found among other bytes") {
  const std::string first = Store(Parse("kernel \"first\""));
  const std::string second = Store(Parse("kernel \"second\""));
  const std::string file = "noise" + first + first.substr(0, 40) + second + second.substr(0, 20);
  CHECK(FindStored(file) == std::vector<std::string_view>{first, second});
  CHECK(StoredDigest(first) == Hash(first.substr(test::kStoredHeaderBytes)));
  CHECK(StoredDigest(first) != StoredDigest(second));
}

TEST_CASE("Mutated text and stored forms are refused or read faithfully") {
  int accepted = 0;
  int tried = 0;
  for (const std::uint64_t seed : test::Seeds(12)) {
    const Kernel kernel = test::GenerateTrial(seed, 10'000).kernel;
    const std::string text = Print(kernel);
    const std::string content = Store(kernel).substr(test::kStoredHeaderBytes);
    test::Random random(seed);
    for (int round = 0; round < 40; ++round, tried += 2) {
      accepted += test::AcceptsText(Mutate(random, text)) ? 1 : 0;
      accepted += test::AcceptsContent(Mutate(random, content)) ? 1 : 0;
    }
  }
  CHECK(accepted > 0);
  CHECK(accepted < tried / 2);
}

}  // namespace
}  // namespace pbricks::ir

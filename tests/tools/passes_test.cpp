// Each file in passes/ is a kernel with two kinds of comment. ";;" gives the options of `pbricks opt`. Each
// ";=" gives a part of the next line of the result's body, or "..." for any lines, declarations included.
#include <algorithm>
#include <iomanip>
#include <span>
#include <sstream>

#include "tests/support/catch.hpp"
#include "tests/support/system.hpp"

namespace pbricks::test {
namespace {

namespace fs = std::filesystem;
using Lines = std::vector<std::string>;

/// What follows `prefix` in each line that begins with it.
Lines LinesAfter(const std::string& prefix, const std::string& text) {
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    if (!line.empty() && line.starts_with(prefix)) lines.push_back(line.substr(prefix.size()));
  }
  return lines;
}

bool Matches(std::span<const std::string> wanted, std::span<const std::string> lines) {
  if (wanted.empty()) return lines.empty();
  if (wanted[0] != "...")
    return !lines.empty() && lines[0].find(wanted[0]) != std::string::npos &&
           Matches(wanted.subspan(1), lines.subspan(1));
  return Matches(wanted.subspan(1), lines) || (!lines.empty() && Matches(wanted, lines.subspan(1)));
}

bool IsDeclaration(const std::string& line) {
  return std::ranges::any_of(Lines{"kernel ", "parameter ", "object ", "site "},
                             [&](const std::string& word) { return line.starts_with(word); });
}

Finished Opt(const fs::path& file, const std::string& options) {
  Lines words{COMMAND_PROGRAM, "opt", file};
  std::istringstream stream(options);
  for (std::string word; stream >> std::quoted(word);) words.push_back(word);
  return Process(words).Finish();
}

const fs::path kSample = fs::path(PASS_FOLDER) / "simplify.pir";

TEST_CASE("Each pass gives the text that its file expects") {
  for (const fs::path& file : fs::directory_iterator(PASS_FOLDER)) {
    const std::string text = ReadFile(file);
    const Finished finished = Opt(file, LinesAfter(";; ", text).at(0));
    const Lines wanted = LinesAfter(";= ", text);
    Lines lines = LinesAfter("", finished.output);
    if (wanted.at(0) != "...") std::erase_if(lines, IsDeclaration);
    INFO(file << " gave\n" << finished.output);
    CHECK((finished.status == 0 && Matches(wanted, lines)));
  }
}

TEST_CASE("Each pass has a file") {
  const std::string refusal = Opt(kSample, "--passes none").output;
  const std::string lead = "'none' is not a pass; they are ";
  REQUIRE(refusal.find(lead) != std::string::npos);
  std::istringstream names(refusal.substr(refusal.find(lead) + lead.size()));
  for (std::string name; names >> name;) {
    CAPTURE(name);
    CHECK(fs::exists(fs::path(PASS_FOLDER) / (name + ".pir")));
  }
}

TEST_CASE("opt lowers a kernel unless it is given passes, and names what is wrong with its options") {
  CHECK(Opt(kSample, "--target ptx").Says("= worker"));
  const auto [options, complaint] = GENERATE(table<std::string, std::string>({
      {"--shapes 7=10", "'7=10' is not a shape"},
      {"--shapes domain=1x2x3x4", "is not a shape"},
      {"--shapes domain=0", "is not a shape"},
      {"--schedule tile=4", "'tile=4' is no part of a schedule"},
      {"--schedule workers=3", "workers must be a power of two"},
      {"--schedule workers=128", "at most 64 lanes"},
  }));
  const Finished finished = Opt(kSample, options);
  INFO(finished.output);
  CHECK((finished.status == 1 && finished.Says(complaint)));
}

}  // namespace
}  // namespace pbricks::test

#include "examples/support/arguments.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <stdexcept>

Arguments::Arguments(int argc, char** argv, int least, int most, const char* usage)
    : words_(argv, argv + argc), usage_(usage) {
  const auto is_option = [](const std::string& word) { return word == "-h" || word.starts_with("--"); };
  if (argc <= least || argc > most + 1 || std::any_of(words_.begin() + 1, words_.end(), is_option)) {
    throw std::runtime_error(std::string("usage: ") + usage);
  }
}

int Arguments::Number(int position, int fallback, int low, int high) const {
  if (position >= std::ssize(words_)) return fallback;
  const std::string& word = words_[position];
  int number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error == std::errc() && end == word.data() + word.size() && number >= low && number <= high)
    return number;
  throw std::runtime_error("'" + word + "' is not a whole number from " + std::to_string(low) + " to " +
                           std::to_string(high) + "\nusage: " + usage_);
}

std::string Arguments::Output(int position, const std::string& fallback) const {
  std::string path = position < std::ssize(words_) ? words_[position] : fallback;
  for (int other = 1; other < std::ssize(words_); ++other) {
    if (std::error_code ignored;
        other != position && std::filesystem::equivalent(path, words_[other], ignored)) {
      throw std::runtime_error("writing " + path + " would overwrite the input; name another file");
    }
  }
  return path;
}

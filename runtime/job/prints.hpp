#pragma once

#include <string>

#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// What a launch has printed to standard output and to standard error.
class Prints {
 public:
  /// Formats the calls in a kPrints buffer, in the order of their elements.
  void Add(const Job& job, const std::uint64_t* words);
  void Append(const Prints& later);
  /// Hands the text to the C library, once.
  void Write();

 private:
  std::string output_;
  std::string errors_;
};

/// How many words of the buffer are in use, given its first.
std::int64_t PrintWordsUsed(std::uint64_t first_word);

}  // namespace pbricks::runtime

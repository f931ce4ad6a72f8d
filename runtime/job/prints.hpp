#pragma once

#include <string>

#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// The text of the printf calls in a kPrints buffer, in the order of their elements.
std::string FormatPrints(const Job& job, const std::uint64_t* words);

/// How many words of the buffer are in use, given its first.
std::int64_t PrintWordsUsed(std::uint64_t first_word);

}  // namespace pbricks::runtime

#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace pbricks::ir {

/// One conversion of a printf format, with the text before it. Arguments count from 0.
struct Conversion {
  /// A width or a precision: digits, or the argument that holds it.
  struct Amount {
    std::string_view digits;
    std::optional<int> argument;
  };

  std::string_view before;
  std::string_view flags;
  Amount width;
  std::optional<Amount> precision;
  std::string_view length;
  char letter = '\0';  ///< None at the end of the format.
  int value = 0;       ///< The argument that it prints.
};

/// Splits a format as POSIX describes it, numbered arguments included. The views point into `format`.
std::vector<Conversion> ParsePrintFormat(std::string_view format);

}  // namespace pbricks::ir

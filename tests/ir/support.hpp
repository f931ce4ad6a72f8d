#pragma once

#include <string>

#include "ir/error.hpp"
#include "ir/format/text.hpp"
#include "tests/support/catch.hpp"

namespace pbricks::test {

/// The message of the InvalidKernel that `action` throws, or nothing.
template <class Action>
std::string Rejection(const Action& action) {
  try {
    action();
  } catch (const ir::InvalidKernel& error) {
    return error.what();
  }
  return "";
}

template <class Action>
void RequireRejectionOf(const Action& action, const std::string& part) {
  const std::string message = Rejection(action);
  CAPTURE(message, part);
  CHECK(message.find(part) != std::string::npos);
}

inline void RequireRejection(const std::string& text, const std::string& part) {
  RequireRejectionOf([&] { ir::Parse(text); }, part);
}

inline std::string NestedBlocks(int depth) {
  std::string text;
  for (int level = 0; level < depth; ++level) text += "block {";
  return text.append(depth, '}');
}

}  // namespace pbricks::test

// What must hold of the two readers for any bytes. The fuzzers and the mutation tests share it.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "ir/error.hpp"
#include "ir/format/stored.hpp"
#include "ir/format/text.hpp"

namespace pbricks::test {

inline constexpr std::size_t kStoredHeaderBytes = 32;

/// A stored kernel with a sound header around any content, so that the checksum hides nothing.
inline std::string Seal(std::string_view content) {
  std::string bytes = ir::Store({}).substr(0, 12);
  const auto append = [&](std::uint64_t value, int size) {
    for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> (8 * i));
  };
  append(content.size(), 4);
  for (const std::uint64_t word : ir::Hash(content)) append(word, 8);
  return bytes.append(content);
}

/// False if `read` refuses its input. What it accepts must pass unchanged through both forms.
template <class Read>
bool Accepts(const Read& read) {
  ir::Kernel kernel;
  try {
    kernel = read();
  } catch (const ir::InvalidKernel&) {
    return false;
  }
  const std::string stored = Store(kernel);
  if (Store(ir::Parse(Print(kernel))) != stored || Print(ir::Restore(stored)) != Print(kernel)) {
    throw std::logic_error("this kernel changed on a round trip:\n" + Print(kernel));
  }
  return true;
}

inline bool AcceptsText(std::string_view text) {
  return Accepts([&] { return ir::Parse(text); });
}

inline bool AcceptsContent(std::string_view content) {
  return Accepts([&] { return ir::Restore(Seal(content)); });
}

}  // namespace pbricks::test

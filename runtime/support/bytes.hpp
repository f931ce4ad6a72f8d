// Plain values in a string of bytes, for another process of the same program.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace pbricks::runtime {

template <class... T>
void Put(std::string& bytes, const T&... values) {
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof(T)), ...);
}

inline void PutText(std::string& bytes, std::string_view text) {
  Put(bytes, static_cast<std::uint32_t>(text.size()));
  bytes += text;
}

/// These two read from the front, and remove what they read.
template <class T>
T Take(std::string_view& bytes) {
  T value{};
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof(T)));
  return value;
}

inline std::string_view TakeText(std::string_view& bytes) {
  const auto size = Take<std::uint32_t>(bytes);
  const std::string_view text = bytes.substr(0, size);
  bytes.remove_prefix(text.size());
  return text;
}

}  // namespace pbricks::runtime

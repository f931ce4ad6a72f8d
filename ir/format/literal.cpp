#include "ir/format/literal.hpp"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "ir/evaluate.hpp"

namespace pbricks::ir {
namespace {

template <class Number, class... Base>
std::string ToText(Number number, Base... base) {
  std::array<char, 40> buffer{};
  return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), number, base...).ptr};
}

template <class Number, class... Base>
std::optional<Number> FromText(std::string_view text, Base... base) {
  Number number{};
  const char* const end = std::to_address(text.end());
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, number, base...);
  return error == std::errc{} && stop == end ? std::optional(number) : std::nullopt;
}

std::optional<Bits> ParseUnsigned(Type type, std::string_view text, int base) {
  const auto bits = FromText<Bits>(text, base);
  return bits && Truncate(*bits, type) == *bits ? bits : std::nullopt;
}

std::optional<Bits> ParseFloat(Type type, std::string_view text) {
  if (type == Type::kF32) {
    const auto number = FromText<float>(text);
    return number ? std::optional<Bits>(std::bit_cast<std::uint32_t>(*number)) : std::nullopt;
  }
  const auto number = FromText<double>(text);
  return number ? std::optional(FromDouble(type, *number)) : std::nullopt;
}

}  // namespace

std::string PrintLiteral(Type type, Bits bits) {
  if (Truncate(bits, type) != bits) return "0x" + ToText(bits, 16);
  if (type == Type::kBool) return bits != 0 ? "true" : "false";
  if (!IsFloat(type)) return ToText(SignExtend(bits, type));
  const double number = ToDouble(type, bits);
  const std::string text = type == Type::kF64 ? ToText(number) : ToText(static_cast<float>(number));
  // A NaN's payload has no decimal form, nor has a subnormal in a process that flushes them.
  return ParseFloat(type, text) == bits ? text : "0x" + ToText(bits, 16);
}

std::optional<Bits> ParseLiteral(Type type, std::string_view text) {
  if (text.starts_with("0x")) return ParseUnsigned(type, text.substr(2), 16);
  if (IsFloat(type)) return ParseFloat(type, text);
  if (type == Type::kBool && (text == "true" || text == "false")) return text == "true" ? 1 : 0;
  if (!text.starts_with('-')) return ParseUnsigned(type, text, 10);
  const auto number = FromText<std::int64_t>(text);
  if (!number || SignExtend(static_cast<Bits>(*number), type) != *number) return std::nullopt;
  return Truncate(static_cast<Bits>(*number), type);
}

std::string Quote(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text = "\"";
  for (const char byte : bytes) {
    const auto code = static_cast<unsigned char>(byte);
    if (byte == '"' || byte == '\\') {
      text += {'\\', byte};
    } else if (byte == '\n') {
      text += "\\n";
    } else if (code >= ' ' && code <= '~') {
      text += byte;
    } else {
      text += {'\\', kDigits[code / 16], kDigits[code % 16]};
    }
  }
  return text + '"';
}

std::optional<std::string> Unquote(std::string_view text) {
  if (!text.starts_with('"')) return std::nullopt;
  std::string bytes;
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '"') return i + 1 == text.size() ? std::optional(bytes) : std::nullopt;
    if (text[i] != '\\') {
      bytes += text[i];
      continue;
    }
    const std::string_view escape = text.substr(++i, 2);
    if (escape.size() < 2) break;
    if (escape[0] == '"' || escape[0] == '\\' || escape[0] == 'n') {
      bytes += escape[0] == 'n' ? '\n' : escape[0];
      continue;
    }
    const auto code = FromText<unsigned char>(escape, 16);
    if (!code) break;
    bytes += static_cast<char>(*code);
    ++i;
  }
  return std::nullopt;
}

}  // namespace pbricks::ir

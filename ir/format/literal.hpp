// Values and strings as the text form spells them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/type.hpp"

namespace pbricks::ir {

/// The shortest text that ParseLiteral turns back into these bits.
std::string PrintLiteral(Type type, Bits bits);

/// `true` or `false`, a signed or unsigned integer that fits, a decimal float, or raw bits after 0x.
std::optional<Bits> ParseLiteral(Type type, std::string_view text);

/// In double quotes. Any byte but printable ASCII becomes a backslash and two hex digits.
std::string Quote(std::string_view bytes);
std::optional<std::string> Unquote(std::string_view text);

}  // namespace pbricks::ir

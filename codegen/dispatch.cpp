#include "codegen/dispatch.hpp"

namespace pbricks::codegen {

std::optional<Fault> Status::Decode(const Dispatch& dispatch) const {
  if (words[0] == kClear) return std::nullopt;
  constexpr std::uint64_t kPayload = (std::uint64_t{1} << kPayloadBits) - 1;
  std::uint64_t value = 0;
  for (int word = 3; word > 0; --word) value = value << kPayloadBits | (words[word] & kPayload);
  return Fault{dispatch.words[Dispatch::kFirstIndex] + static_cast<std::int64_t>(words[0] >> kPayloadBits),
               static_cast<int>(words[0] & kPayload), static_cast<std::int64_t>(value)};
}

}  // namespace pbricks::codegen

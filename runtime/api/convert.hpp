// The boundary: from what any released headers pass to the runtime's own types, and back.
#pragma once

#include <string_view>

#include "pbricks/detail/launch.hpp"
#include "runtime/graph/brick.hpp"
#include "runtime/support/counters.hpp"

namespace pbricks::runtime {

inline std::string_view ViewOf(detail::Text text) { return {text.data, text.size}; }
inline detail::Text TextOf(std::string_view text) { return {text.data(), text.size()}; }
inline void Assign(detail::TextSink sink, std::string_view text) { sink.assign(sink.string, TextOf(text)); }

/// Both throw an ArgumentError for a value that is out of range.
Settings SettingsOf(const detail::PlainOptions& options);
const Selection& SelectionOf(const detail::PlainOptions& options);

/// Throws a ProviderError for what newer headers have made.
Brick BrickOf(const detail::BrickInfo& info);

void Deliver(const Counters& counters, detail::PlainReport* report);

}  // namespace pbricks::runtime

#pragma once

#include <cstdint>
#include <string>

#include "ir/kernel.hpp"

namespace pbricks::runtime {

enum class LogLevel : std::uint8_t { kOff, kWarn, kInfo, kDebug };

/// As in "blur.cpp:14: ", or nothing for an unknown location.
inline std::string Prefix(const ir::Location& location) {
  return location.file.empty() ? "" : location.file + ':' + std::to_string(location.line) + ": ";
}

/// Whether PBRICKS_LOG asks for messages of this level.
bool Logs(LogLevel level);

/// Writes a line to standard error, if its level is asked for.
void Log(LogLevel level, const std::string& message);

/// A warning, unless the same one was given before.
void WarnOnce(const std::string& message);

}  // namespace pbricks::runtime

#include "runtime/support/log.hpp"

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "runtime/support/intern_table.hpp"

namespace pbricks::runtime {
namespace {

LogLevel LevelFromEnvironment() {
  const char* variable = std::getenv("PBRICKS_LOG");
  const std::string_view name = variable != nullptr ? variable : "";
  if (name == "off") return LogLevel::kOff;
  if (name == "info") return LogLevel::kInfo;
  if (name == "debug") return LogLevel::kDebug;
  if (!name.empty() && name != "warn") {
    std::fprintf(stderr, "pbricks: PBRICKS_LOG takes off, warn, info or debug, not '%s'\n", variable);
  }
  return LogLevel::kWarn;
}

struct Warning {
  explicit Warning(std::string text) : text(std::move(text)) {}

  std::string text;
  std::atomic<bool> given = false;
};

constinit InternTable<Warning, 64> warnings;

}  // namespace

bool Logs(LogLevel level) {
  static const LogLevel kAsked = LevelFromEnvironment();
  return level <= kAsked;
}

void Log(LogLevel level, const std::string& message) {
  if (Logs(level)) std::fprintf(stderr, "pbricks: %s\n", message.c_str());
}

void WarnOnce(const std::string& message) {
  if (!Logs(LogLevel::kWarn)) return;
  const auto matches = [&](const Warning& warning) { return warning.text == message; };
  if (!warnings.Get(std::hash<std::string>{}(message), matches, message).given.exchange(true)) {
    Log(LogLevel::kWarn, message);
  }
}

}  // namespace pbricks::runtime

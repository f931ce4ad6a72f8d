#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "codegen/program.hpp"

namespace pbricks::runtime {

// The cache lives in PBRICKS_CACHE_DIR, or else in "pbricks" under XDG_CACHE_HOME or ~/.cache. Any
// thread or process may use it at any time, and trouble with the disk only costs a compilation.

/// What codegen::Emit gives for `program`. `compiled` is set to whether it had to be called.
std::string CompileCached(const codegen::Program& program, const std::string& driver_version, bool& compiled);

/// A small value that this build of the library stored under `key`, which is any bytes.
std::optional<std::string> ReadNote(std::string_view key);
void WriteNote(std::string_view key, std::string_view value);

/// Bytes that differ whenever two targets do, for use in a key.
std::string TargetKey(const codegen::Target& target);

}  // namespace pbricks::runtime

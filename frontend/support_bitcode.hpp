#pragma once

#include <string_view>

namespace pbricks::frontend {

/// support/library.cpp, compiled.
std::string_view SupportBitcode();

}  // namespace pbricks::frontend

#pragma once

#include <cstddef>

#include "ir/analysis/usage.hpp"

namespace pbricks::runtime {

/// Applies to `running` what a copy has collected since it started as ir::Identity. A slot that still holds
/// that is left alone, since another device may be writing it.
void JoinUpdates(const ir::Update& update, std::byte* running, const std::byte* copy, std::int64_t bytes,
                 bool atomically = false);

}  // namespace pbricks::runtime

// Bounds the memory that only waiting launches keep alive, so that a producer which is faster than its
// device cannot fill the host.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace pbricks::runtime {

class Operation;

/// What a launch itself takes, however small its data.
inline constexpr std::int64_t kLeastDebt = 4 << 10;

/// Notes `bytes` that are freed once all of `holders` are done.
void AddToBacklog(std::vector<std::weak_ptr<Operation>> holders, std::int64_t bytes);

/// Waits for the oldest holders while too much is held. Inside a launch it does nothing.
void ShortenBacklog();

}  // namespace pbricks::runtime

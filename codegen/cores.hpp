#pragma once

#include <filesystem>

namespace pbricks::codegen {

/// How many threads of this process can run at once: the least of its affinity and its control group's quota.
int UsableCores();

/// The least quota of the group at `root / group` and of those above it, in whole cores. INT_MAX for none.
int QuotaInCores(const std::filesystem::path& root, std::filesystem::path group);

}  // namespace pbricks::codegen

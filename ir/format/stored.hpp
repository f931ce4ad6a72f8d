#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/kernel.hpp"

namespace pbricks::ir {

/// The newest format. A kernel is stored in the oldest that can hold it.
inline constexpr std::uint32_t kStoredVersion = 2;

using Digest = std::array<std::uint64_t, 2>;

/// A 128-bit hash of any bytes.
Digest Hash(std::string_view bytes);

/// The form that users' binaries hold: a magic number, the version, the size and a hash of the
/// content, then the content. Registers and labels are renumbered in order of definition, so
/// kernels that print alike have equal bytes. Throws InvalidKernel unless the kernel verifies.
std::string Store(const Kernel& kernel);

/// Reads and verifies any released version. Throws InvalidKernel for damage or a newer version.
Kernel Restore(std::string_view bytes);

/// The hash in the header, without reading the content.
Digest StoredDigest(std::string_view bytes);

/// The undamaged stored kernels within a larger file.
std::vector<std::string_view> FindStored(std::string_view file);

}  // namespace pbricks::ir

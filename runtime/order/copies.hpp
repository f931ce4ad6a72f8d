// Fills and copies of whole storages, on the device that holds the data.
#pragma once

#include <span>

#include "runtime/order/operation.hpp"

namespace pbricks::runtime {

/// Repeats `pattern`, whose size divides the storage's.
std::unique_ptr<Work> MakeFill(std::shared_ptr<Storage> storage, std::span<const std::byte> pattern);

/// Between two storages of one size.
std::unique_ptr<Work> MakeCopy(std::shared_ptr<Storage> to, std::shared_ptr<Storage> from);

}  // namespace pbricks::runtime

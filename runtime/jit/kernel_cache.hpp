#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <string>

#include "ir/analysis/usage.hpp"
#include "ir/format/stored.hpp"
#include "runtime/jit/host_map.hpp"
#include "runtime/jit/variants.hpp"
#include "runtime/support/intern_table.hpp"

namespace pbricks::runtime {

/// A kernel's IR with all that this process has learnt of it and compiled from it. It is found by
/// content, never by address, since a library that is closed leaves its addresses to the next.
class CachedKernel {
 public:
  /// For the stored form. What cannot be read gives a kernel that only runs sequentially.
  static CachedKernel& Of(std::string_view stored);

  CachedKernel(const ir::Digest& digest, std::string_view stored);

  const ir::Digest& GetDigest() const { return digest_; }
  const ir::Kernel& Ir() const { return kernel_; }
  /// Empty unless the kernel can run anywhere.
  const ir::Usage& GetUsage() const { return usage_; }
  const HostMap& GetHostMap() const { return host_map_; }
  /// True if the bits of a reduction depend on how the domain is divided.
  bool IsOrderSensitive() const { return order_sensitive_; }

  /// True if it cannot run until Sized has given its local arrays their room.
  bool HasVariableArrays() const { return lengths_.has_value(); }
  const std::vector<ir::HostValue>& ValuesBehindLengths() const { return *lengths_; }
  /// What ir::SizeArrays makes of it.
  CachedKernel& Sized(const ir::Facts& facts);

  /// Its code for a device, or for the CPU if that is null.
  Variants& On(Accelerator* device) {
    return variants_.Get(0, [&](const Variants& some) { return some.GetDevice() == device; }, *this, device);
  }

 private:
  ir::Digest digest_;
  ir::Kernel kernel_;
  ir::Usage usage_;
  HostMap host_map_;
  bool order_sensitive_ = false;
  InternTable<Variants> variants_;

  std::optional<std::vector<ir::HostValue>> lengths_;
  std::mutex sized_mutex_;
  std::deque<std::pair<ir::Facts, CachedKernel*>> sized_;  ///< For the latest few launches.
};

}  // namespace pbricks::runtime

#include "runtime/jit/kernel_cache.hpp"

#include <algorithm>

#include "ir/error.hpp"

namespace pbricks::runtime {
namespace {

ir::Digest DigestOf(std::string_view stored) {
  try {
    return ir::StoredDigest(stored);
  } catch (const ir::InvalidKernel&) {
    return ir::Hash(stored);
  }
}

constinit InternTable<CachedKernel, 512> kernels;

}  // namespace

CachedKernel& CachedKernel::Of(std::string_view stored) {
  const ir::Digest digest = DigestOf(stored);
  return kernels.Get(
      digest[0], [&](const CachedKernel& known) { return known.digest_ == digest; }, digest, stored);
}

CachedKernel::CachedKernel(const ir::Digest& digest, std::string_view stored) : digest_(digest) {
  try {
    kernel_ = ir::Restore(stored);
  } catch (const ir::InvalidKernel& error) {
    kernel_.reach = ir::Reach::kSequential;
    kernel_.obstacle = std::string("this library cannot read the kernel's IR (") + error.what() + ")";
    kernel_.remedy = "rebuild it with this library's plugin";
  }
  if (kernel_.reach != ir::Reach::kAnywhere) return;
  usage_ = ir::FindUsage(kernel_);
  host_map_ = HostMap(kernel_);
  order_sensitive_ = ir::HasOrderedReduction(kernel_);
}

}  // namespace pbricks::runtime

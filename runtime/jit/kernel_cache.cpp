#include "runtime/jit/kernel_cache.hpp"

#include <algorithm>

#include "ir/definitions.hpp"
#include "ir/error.hpp"
#include "ir/passes/array_sizes.hpp"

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
  if (ir::Uses(kernel_.body, ir::Op::kReserve)) lengths_ = ir::ValuesBehindLengths(kernel_);
  usage_ = ir::FindUsage(kernel_);
  host_map_ = HostMap(kernel_);
  order_sensitive_ = ir::HasOrderedReduction(kernel_);
}

CachedKernel& CachedKernel::Sized(const ir::Facts& facts) {
  constexpr std::size_t kRemembered = 16;
  const std::scoped_lock lock(sized_mutex_);
  for (const auto& [known, sized] : sized_) {
    if (known == facts) return *sized;
  }
  ir::Kernel kernel = kernel_;
  ir::SizeArrays(kernel, facts);
  if (sized_.size() == kRemembered) sized_.pop_back();
  return *sized_.emplace_front(facts, &Of(ir::Store(kernel))).second;
}

}  // namespace pbricks::runtime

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

bool HasInexactReduction(const ir::Kernel& kernel) {
  const auto rounds = [&](const ir::Instruction& instruction) {
    return instruction.op == ir::Op::kReduce && ir::IsFloat(kernel.TypeOf(instruction.operands[0])) &&
           static_cast<ir::Combiner>(instruction.b) <= ir::Combiner::kMul;
  };
  return ir::Contains(kernel.body, rounds) ||
         std::ranges::count(kernel.parameters, ir::ParameterKind::kCustomReduce, &ir::Parameter::kind) > 0;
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
  order_sensitive_ = HasInexactReduction(kernel_);
}

}  // namespace pbricks::runtime

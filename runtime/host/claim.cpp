#include "runtime/host/claim.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "runtime/jit/kernel_cache.hpp"
#include "runtime/support/process.hpp"

namespace pbricks::runtime {
namespace {

struct Claims {
  static Claims& Get() {
    static auto* const claims = new Claims;
    return *claims;
  }

  std::mutex mutex;
  std::condition_variable released;
  std::vector<const Claim*> held;
};

}  // namespace

Claim::Claim(const Job& job) {
  const std::vector<ir::ParameterUsage>& usage = job.kernel->GetUsage().parameters;
  for (std::size_t index = 0; index < std::min(usage.size(), job.operands.size()); ++index) {
    const auto address = reinterpret_cast<std::intptr_t>(job.operands[index].host);
    // A forked child has none of the threads that may hold a claim.
    if (usage[index].atomics && address != 0 && !InForkedChild())
      addresses_.push_back({address, address + job.operands[index].bytes});
  }
  if (addresses_.empty()) return;
  Claims& claims = Claims::Get();
  std::unique_lock lock(claims.mutex);
  claims.released.wait(lock, [&] {
    return std::ranges::none_of(claims.held, [this](const Claim* other) { return Overlaps(*other); });
  });
  claims.held.push_back(this);
}

Claim::~Claim() {
  if (addresses_.empty()) return;
  Claims& claims = Claims::Get();
  const std::scoped_lock lock(claims.mutex);
  std::erase(claims.held, this);
  claims.released.notify_all();
}

bool Claim::Overlaps(const Claim& other) const {
  return std::ranges::any_of(addresses_, [&](ByteRange own) {
    return std::ranges::any_of(
        other.addresses_, [&](ByteRange theirs) { return own.begin < theirs.end && theirs.begin < own.end; });
  });
}

}  // namespace pbricks::runtime

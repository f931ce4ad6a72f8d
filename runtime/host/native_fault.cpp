#include "runtime/host/native_fault.hpp"

#include <csetjmp>
#include <optional>
#include <utility>

#include "runtime/job/faults.hpp"

namespace pbricks::runtime {

/// The way out of a kernel that no exception may pass: throwing there would end the process.
struct Escape {
  std::jmp_buf target;
  std::optional<NativeFault>* fault;
};

namespace {

constinit thread_local Escape* escape = nullptr;

class EscapeScope {
 public:
  explicit EscapeScope(Escape* inner) : outer_(std::exchange(escape, inner)) {}
  EscapeScope(const EscapeScope&) = delete;
  EscapeScope& operator=(const EscapeScope&) = delete;
  ~EscapeScope() { escape = outer_; }

 private:
  Escape* outer_;
};

/// `describe` holds nothing that needs destruction.
template <class Describe>
[[noreturn]] void Raise(const Describe& describe) {
  if (escape == nullptr) throw NativeFault{describe};
  escape->fault->emplace(NativeFault{describe});
  std::longjmp(escape->target, 1);
}

void CallWithEscape(const Job& job, detail::Context& context, std::optional<NativeFault>& fault) {
  Escape here{{}, &fault};
  const EscapeScope scope(&here);
  if (setjmp(here.target) == 0) job.native->run(job.closure, &context, context.index + 1);
}

}  // namespace

void ThrowDeed(const ir::Location& location, std::string deed) {
  throw NativeFault{[location, deed = std::move(deed)](const Job& job, std::int64_t index) {
    return DescribeFault(job, index, location, deed);
  }};
}

void LeaveElement() {
  Raise([](const Job& /*job*/, std::int64_t /*index*/) { return std::string(); });
}

Escape* ExchangeEscape(Escape* other) { return std::exchange(escape, other); }

void MoveTo(const Job& job, detail::Context& context, std::int64_t index) {
  const ir::Triple& lengths = job.domain.lengths;
  context.index = index;
  context.position[0] = index % lengths[0];
  context.position[1] = index / lengths[0] % lengths[1];
  context.position[2] = index / lengths[0] / lengths[1];
}

void CallKernel(const Job& job, detail::Context& context, std::int64_t end) {
  if (job.native->may_throw) {
    const EscapeScope scope(nullptr);
    return job.native->run(job.closure, &context, end);
  }
  std::optional<NativeFault> fault;
  for (std::int64_t index = context.index; index < end; ++index) {
    MoveTo(job, context, index);
    CallWithEscape(job, context, fault);
    if (fault) throw NativeFault(*fault);
  }
}

void AddCurrentException(const Job& job, std::int64_t index, Outcome& outcome) {
  try {
    throw;
  } catch (const NativeFault& fault) {
    outcome.AddFault(index, fault.describe(job, index));
  } catch (const std::exception& error) {
    outcome.AddFault(index, DescribeFault(job, index, ir::Site{ir::SiteKind::kThrow, -1, error.what()}, 0));
  } catch (const char* text) {
    outcome.AddFault(
        index, DescribeFault(job, index, ir::Site{ir::SiteKind::kThrow, -1, text != nullptr ? text : ""}, 0));
  } catch (...) {
    outcome.AddFault(index, DescribeFault(job, index, ir::Site{ir::SiteKind::kThrow}, 0));
  }
}

}  // namespace pbricks::runtime

namespace pbricks::detail {

void ThrowFault(FaultKind kind, int parameter, std::int64_t value, const char* file, int line) {
  runtime::Raise([=](const runtime::Job& job, std::int64_t index) {
    return DescribeFault(job, index, ir::Site{static_cast<ir::SiteKind>(kind), parameter, "", {file, line}},
                         value);
  });
}

void ThrowMixedReduction(int parameter, const char* file, int line) {
  runtime::Raise([=](const runtime::Job& job, std::int64_t index) {
    return DescribeFault(job, index, ir::Location{file, line}, MixedReductionDeed(job, parameter));
  });
}

}  // namespace pbricks::detail

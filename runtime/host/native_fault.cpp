// A fault leaves native code as an exception, so that the kernel's destructors run. Where no exception may
// pass, as in a noexcept function, C++ calls std::terminate instead. So while a fault is in flight we are the
// terminate handler, and jump from there to where the kernel was called.
#include "runtime/host/native_fault.hpp"

#include <cxxabi.h>

#include <csetjmp>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <utility>

#include "runtime/job/faults.hpp"

namespace pbricks::runtime {
namespace {

/// While any lives, OnTerminate stands in front of the program's terminate handler.
class TerminateHook {
 public:
  TerminateHook() {
    const std::scoped_lock lock(mutex);
    if (count++ == 0) previous = std::set_terminate(OnTerminate);
  }
  TerminateHook(const TerminateHook&) = delete;
  TerminateHook& operator=(const TerminateHook&) = delete;
  ~TerminateHook() {
    const std::scoped_lock lock(mutex);
    if (--count == 0 && std::get_terminate() == OnTerminate) std::set_terminate(previous);
  }

 private:
  [[noreturn]] static void OnTerminate();

  // NOLINTBEGIN(readability-identifier-naming)
  static inline constinit std::mutex mutex;
  static inline int count = 0;
  static inline std::terminate_handler previous = nullptr;
  // NOLINTEND(readability-identifier-naming)
};

constinit thread_local Escape* escape = nullptr;

}  // namespace

/// One call of a kernel's native code.
struct Escape {
  explicit Escape(bool may_throw) : may_throw(may_throw), outer(std::exchange(escape, this)) {}
  Escape(const Escape&) = delete;
  Escape& operator=(const Escape&) = delete;
  ~Escape() { escape = outer; }

  const bool may_throw;
  Escape* const outer;
  const ExceptionState exceptions = ExceptionsOfThread();
  std::jmp_buf target;
  /// The running element, where that is known.
  std::optional<std::int64_t> index;
  std::optional<NativeFault> fault;
  std::optional<TerminateHook> hook;
};

namespace {

void TerminateHook::OnTerminate() {
  if (escape != nullptr && escape->hook) {
    while (ExceptionsOfThread().caught != escape->exceptions.caught) abi::__cxa_end_catch();
    ExceptionsOfThread().uncaught = escape->exceptions.uncaught;
    std::longjmp(escape->target, 1);
  }
  previous();
  std::abort();  // A terminate handler never returns.
}

/// `describe` holds nothing that needs destruction.
template <class Describe>
[[noreturn]] void Raise(const Describe& describe) {
  if (escape != nullptr && escape->index) {
    escape->fault.emplace(NativeFault{describe});
    if (!escape->may_throw) std::longjmp(escape->target, 1);
    if (!escape->hook) escape->hook.emplace();
  }
  throw NativeFault{describe};
}

/// False if the kernel was left by a jump. Nothing local changes between the setjmp and that.
[[gnu::noinline]] bool CallUnlessJumping(const Job& job, detail::Context& context, std::int64_t end,
                                         Escape& here) {
  if (setjmp(here.target) != 0) return false;
  job.native->run(job.closure, &context, end);
  return true;
}

void CallWithEscape(const Job& job, detail::Context& context, std::int64_t end) {
  Escape here(job.native->may_throw);
  if (end == context.index + 1) here.index = context.index;
  if (CallUnlessJumping(job, context, end, here)) return;
  context.index = *here.index;
  throw NativeFault(*here.fault);
}

}  // namespace

ExceptionState& ExceptionsOfThread() { return *reinterpret_cast<ExceptionState*>(abi::__cxa_get_globals()); }

void NoteFaultingElement(std::int64_t index) {
  if (escape != nullptr) escape->index = index;
}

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
  if (job.native->may_throw) return CallWithEscape(job, context, end);
  // This code does not tell which element faults, so it gets one at a time.
  for (std::int64_t index = context.index; index < end; ++index) {
    MoveTo(job, context, index);
    CallWithEscape(job, context, index + 1);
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

#pragma once

#include <exception>
#include <functional>

#include "runtime/job/outcome.hpp"

namespace pbricks::runtime {

/// Stops an element of native code. It is no std::exception, so that a kernel's own handlers pass it by.
struct NativeFault {
  /// Makes the message, given the job and the element.
  std::function<std::string(const Job&, std::int64_t)> describe;
};

/// Throws a NativeFault for an element that did `deed`.
[[noreturn]] void ThrowDeed(const ir::Location& location, std::string deed);

/// Stops the running element, which is not to blame, with a NativeFault that has no message.
[[noreturn]] void LeaveElement();

/// Lets the fault that element `index` is about to raise get past noexcept functions.
void NoteFaultingElement(std::int64_t index);

/// What the C++ ABI keeps for each thread: the exceptions being handled and those in flight.
struct ExceptionState {
  void* caught = nullptr;
  unsigned uncaught = 0;
};
ExceptionState& ExceptionsOfThread();

/// The way out of the running element. A fiber has its own, so it exchanges this at each switch.
struct Escape;
Escape* ExchangeEscape(Escape* other);

/// Runs the element at `context.index`, and those after it up to `end` unless one of them throws.
void CallKernel(const Job& job, detail::Context& context, std::int64_t end);

/// In a handler: records the present exception as the fault of element `index`.
void AddCurrentException(const Job& job, std::int64_t index, Outcome& outcome);

/// Sets the index and position.
void MoveTo(const Job& job, detail::Context& context, std::int64_t index);

}  // namespace pbricks::runtime

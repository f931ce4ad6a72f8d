#include "runtime/host/fiber.hpp"

#include <sys/mman.h>

#include <atomic>
#include <boost/context/fiber_fcontext.hpp>
#include <cstddef>
#include <utility>
#include <vector>

#include "pbricks/errors.hpp"
#include "runtime/host/native_fault.hpp"

// The program may be built with a sanitizer although this library is not.
// NOLINTBEGIN(*-reserved-identifier,*-identifier-naming,cert-dcl*)
extern "C" {
#define PBRICKS_OPTIONAL __attribute__((weak, visibility("default")))
PBRICKS_OPTIONAL void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, std::size_t size);
PBRICKS_OPTIONAL void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom,
                                                      std::size_t* old_size);
PBRICKS_OPTIONAL void __asan_unpoison_memory_region(const volatile void* start, std::size_t size);
PBRICKS_OPTIONAL void* __tsan_get_current_fiber();
PBRICKS_OPTIONAL void* __tsan_create_fiber(unsigned flags);
PBRICKS_OPTIONAL void __tsan_destroy_fiber(void* fiber);
PBRICKS_OPTIONAL void __tsan_switch_to_fiber(void* fiber, unsigned flags);
}
// NOLINTEND(*-reserved-identifier,*-identifier-naming,cert-dcl*)

namespace pbricks::runtime {
namespace {

namespace context = boost::context;

/// As large as a thread's. Only the pages that are touched take memory.
constexpr std::size_t kStackBytes = 8 << 20;
constexpr std::size_t kGuardBytes = 64 << 10;
constexpr std::size_t kMostIdleStacks = 1024;
/// Each guard splits a mapping, and Linux allows a process about 65,000.
constexpr int kMostGuards = 8192;

constinit std::atomic<int> guards = 0;

struct Unmap {
  bool guarded = false;
  void operator()(std::byte* stack) const {
    munmap(stack, kStackBytes);
    if (guarded) --guards;
  }
};
using Stack = std::unique_ptr<std::byte, Unmap>;

/// Owns the thread's idle stacks. A launch from a destructor may come after its end.
struct IdleStacks {
  static inline thread_local bool ended = false;
  std::vector<Stack> stacks;

  IdleStacks() = default;
  IdleStacks(const IdleStacks&) = delete;
  IdleStacks& operator=(const IdleStacks&) = delete;
  ~IdleStacks() { ended = true; }

  static std::vector<Stack>* Find() {
    if (ended) return nullptr;
    thread_local IdleStacks idle;
    return &idle.stacks;
  }
};

Stack TakeStack() {
  if (std::vector<Stack>* idle = IdleStacks::Find(); idle != nullptr && !idle->empty()) {
    Stack stack = std::move(idle->back());
    idle->pop_back();
    return stack;
  }
  void* memory = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED)
    throw ProviderError("there is no memory for the stacks of a group's items; use smaller groups");
  madvise(memory, kStackBytes, MADV_NOHUGEPAGE);
  const bool guarded = guards < kMostGuards && mprotect(memory, kGuardBytes, PROT_NONE) == 0;
  if (guarded) ++guards;
  return {static_cast<std::byte*>(memory), Unmap{guarded}};
}

/// The stack is ours, so Boost has nothing to free.
struct Borrowed {
  void deallocate(context::stack_context& /*stack*/) const noexcept {}  // NOLINT(*-identifier-naming)
};

}  // namespace

struct Fiber::State {
  std::function<void()> body;
  Stack stack = TakeStack();
  context::fiber other;  ///< Whichever side is not running.
  /// Those of the side that is not running.
  ExceptionState exceptions;
  Escape* escape = nullptr;
  const void* resumer_bottom = nullptr;
  std::size_t resumer_size = 0;
  void* own_tsan = nullptr;
  void* resumer_tsan = nullptr;

  void Arrive(void* fake_stack) {
    if (__sanitizer_finish_switch_fiber != nullptr)
      __sanitizer_finish_switch_fiber(fake_stack, &resumer_bottom, &resumer_size);
  }
  void Depart(void** fake_stack) const {
    if (__sanitizer_start_switch_fiber != nullptr)
      __sanitizer_start_switch_fiber(fake_stack, resumer_bottom, resumer_size);
    if (own_tsan != nullptr) __tsan_switch_to_fiber(resumer_tsan, 0);
  }
  void SwapThreadState() {
    std::swap(exceptions, ExceptionsOfThread());
    escape = ExchangeEscape(escape);
  }
};

Fiber::Fiber(std::function<void()> body) : state_(new State{std::move(body)}) {
  State& state = *state_;
  // Stacks whose tops were aligned alike would share a few sets of the cache.
  const std::size_t skew = reinterpret_cast<std::uintptr_t>(&state) / 64 % 61 * 256;
  context::stack_context stack;
  stack.size = kStackBytes - skew;
  stack.sp = state.stack.get() + stack.size;
  state.other = {std::allocator_arg, context::preallocated(stack.sp, stack.size, stack), Borrowed{},
                 [&state](context::fiber&& resumer) {
                   state.Arrive(nullptr);
                   state.other = std::move(resumer);
                   state.body();
                   state.Depart(nullptr);
                   return std::move(state.other);
                 }};
  if (__tsan_create_fiber != nullptr) state.own_tsan = __tsan_create_fiber(0);
}

Fiber::~Fiber() {
  if (state_->own_tsan != nullptr) __tsan_destroy_fiber(state_->own_tsan);
  // The outermost frames of a fiber never return.
  if (__asan_unpoison_memory_region != nullptr)
    __asan_unpoison_memory_region(state_->stack.get() + kStackBytes - kGuardBytes, kGuardBytes);
  std::vector<Stack>* idle = IdleStacks::Find();
  if (idle != nullptr && idle->size() < kMostIdleStacks) idle->push_back(std::move(state_->stack));
}

void Fiber::Resume() {
  State& state = *state_;
  void* fake_stack = nullptr;
  state.SwapThreadState();
  if (__sanitizer_start_switch_fiber != nullptr)
    __sanitizer_start_switch_fiber(&fake_stack, state.stack.get(), kStackBytes);
  if (state.own_tsan != nullptr) {
    state.resumer_tsan = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(state.own_tsan, 0);
  }
  state.other = std::move(state.other).resume();
  if (__sanitizer_finish_switch_fiber != nullptr)
    __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
  state.SwapThreadState();
}

void Fiber::Suspend() {
  State& state = *state_;
  void* fake_stack = nullptr;
  state.Depart(&fake_stack);
  state.other = std::move(state.other).resume();
  state.Arrive(fake_stack);
}

}  // namespace pbricks::runtime

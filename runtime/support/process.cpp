#include "runtime/support/process.hpp"

#include <pthread.h>

#include <atomic>

namespace pbricks::runtime {
namespace {

constinit std::atomic<bool> forked = false;

}  // namespace

void NoteRuntimeStarted() {
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, [] { forked = true; });
}

bool InForkedChild() { return forked.load(std::memory_order_relaxed); }

}  // namespace pbricks::runtime

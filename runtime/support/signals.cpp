#include "runtime/support/signals.hpp"

#include <initializer_list>

namespace pbricks::runtime {
namespace {

void Block(sigset_t* before) {
  sigset_t blocked;
  sigfillset(&blocked);
  // These concern the thread that causes them, and crash handlers and profilers must see them there.
  for (const int own : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP})
    sigdelset(&blocked, own);
  pthread_sigmask(SIG_BLOCK, &blocked, before);
}

}  // namespace

BlockedSignals::BlockedSignals() { Block(&before_); }

void BlockedSignals::Lift() const { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

void BlockedSignals::Resume() { Block(nullptr); }

}  // namespace pbricks::runtime

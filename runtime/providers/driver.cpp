#include "runtime/providers/driver.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "runtime/support/signals.hpp"

namespace pbricks::runtime {
namespace {

std::atomic<bool>& Gone() {
  static constinit std::atomic<bool> gone;
  return gone;
}

void MarkGone() { Gone().store(true, std::memory_order_relaxed); }

/// Intel's driver opens its parts with RTLD_DEEPBIND unless told not to, and a sanitizer answers
/// that by ending the process. This runs at load, before other threads may read the environment.
[[gnu::constructor(101)]] void SuitSanitizers() {
  if (dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") == nullptr) return;
  setenv("NEOReadDebugKeys", "1", 0);
  setenv("DisableDeepBind", "1", 0);
}

}  // namespace

Driver::Driver(std::initializer_list<const char*> files) {
  std::string reason;
  for (const char* file : files) {
    library_ = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    if (library_ != nullptr) break;
    const char* error = dlerror();
    if (reason.empty()) reason = error != nullptr ? error : file;
  }
  if (library_ == nullptr) throw DriverError("the driver is not installed (" + reason + ")");
  // A driver's threads do not survive a fork, so even freeing memory could hang the child.
  static const int registered = pthread_atfork(nullptr, nullptr, MarkGone);
  static_cast<void>(registered);
}

bool Driver::IsGone() { return Gone().load(std::memory_order_relaxed); }

void Driver::GuardExit() { std::atexit(MarkGone); }

void* Driver::Find(const char* name) const { return dlsym(library_, name); }

void Driver::Fail(const char* call, int status, const std::string& detail) const {
  if (status == kGone) {
    throw DriverError(std::string(call) + " cannot be called while the process exits, or after a fork");
  }
  const std::string message = call + (" failed: " + Describe(status)) + (detail.empty() ? "" : "\n" + detail);
  if (IsOutOfMemory(status)) throw OutOfMemory(message);
  throw DriverError(message);
}

Discovery Discover(void (*list)(Discovery&)) {
  Discovery discovery;
  try {
    const BlockedSignals blocked;
    list(discovery);
  } catch (const std::exception& error) {
    discovery.absence = error.what();
  }
  if (discovery.devices.empty()) {
    if (discovery.absence.empty()) discovery.absence = "the driver lists no device";
  } else {
    discovery.absence.clear();
    Driver::GuardExit();
  }
  return discovery;
}

std::string PciAddress(unsigned domain, unsigned bus, unsigned device, unsigned function) {
  std::array<char, 40> text{};
  std::snprintf(text.data(), text.size(), "%04x:%02x:%02x.%x", domain, bus, device, function);
  return text.data();
}

}  // namespace pbricks::runtime

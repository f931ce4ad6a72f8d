#include "runtime/providers/driver.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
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

}  // namespace

Driver::Driver(std::initializer_list<const char*> files) {
  std::string reason;
  // A second version beside the program's own would not know the program's allocations.
  for (const char* file : files) {
    if (library_ == nullptr) library_ = dlopen(file, RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD);
  }
  for (const char* file : files) {
    if (library_ == nullptr) library_ = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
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

void MarkIntegrated(DeviceDescription& description) {
  const auto host = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  description.is_integrated = true;
  description.memory = std::min(description.memory, host / 3);
  description.largest_allocation = std::min(description.largest_allocation, description.memory);
}

std::string PciAddress(unsigned domain, unsigned bus, unsigned device, unsigned function) {
  std::array<char, 40> text{};
  std::snprintf(text.data(), text.size(), "%04x:%02x:%02x.%x", domain, bus, device, function);
  return text.data();
}

}  // namespace pbricks::runtime

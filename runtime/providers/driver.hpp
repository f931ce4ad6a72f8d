#pragma once

#include <initializer_list>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>

#include "runtime/providers/device.hpp"

namespace pbricks::runtime {

/// A vendor's library, opened at run time. A derived class lists its functions as DriverCalls.
/// Neither is ever destroyed, because drivers leave threads and exit handlers behind.
class Driver {
 public:
  /// The status of a call that was not made, because the process is exiting or is a forked child.
  static constexpr int kGone = std::numeric_limits<int>::min();

  /// Takes the first of `files` that the process has loaded, or else opens the first that loads.
  /// Throws DriverError if none does.
  explicit Driver(std::initializer_list<const char*> files);
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  static bool IsGone();
  /// Stops all calls once exit reaches the handlers that drivers have registered so far. Call it
  /// after anything that may start a new part of one.
  static void GuardExit();

  /// Null if the library has no such function.
  void* Find(const char* name) const;
  [[noreturn]] void Fail(const char* call, int status, const std::string& detail = "") const;

 protected:
  virtual std::string Describe(int status) const = 0;
  virtual bool IsOutOfMemory(int status) const = 0;

 private:
  void* library_ = nullptr;
};

enum class Need : bool { kRequired, kOptional };

/// One function of a driver. Its status is zero for success.
template <class Signature>
class DriverCall {
 public:
  DriverCall(const Driver& driver, const char* name, Need need = Need::kRequired)
      : DriverCall(driver, name, driver.Find(name), need) {}
  /// For a function that the library does not export, but hands out.
  DriverCall(const Driver& driver, const char* name, void* function, Need need = Need::kRequired)
      : driver_(driver), name_(name), function_(reinterpret_cast<Signature*>(function)) {
    if (function_ == nullptr && need == Need::kRequired) {
      throw DriverError(std::string("the driver is too old: it has no ") + name);
    }
  }

  bool IsPresent() const { return function_ != nullptr; }

  /// Returns the status.
  template <class... Arguments>
  int Try(Arguments&&... arguments) const {
    if (Driver::IsGone()) return Driver::kGone;
    if constexpr (std::is_void_v<std::invoke_result_t<Signature*, Arguments...>>) {
      function_(std::forward<Arguments>(arguments)...);
      return 0;
    } else {
      return static_cast<int>(function_(std::forward<Arguments>(arguments)...));
    }
  }

  /// For a function that returns a value and has no status.
  template <class... Arguments>
  auto Get(Arguments&&... arguments) const {
    Check(Driver::IsGone() ? Driver::kGone : 0);
    return function_(std::forward<Arguments>(arguments)...);
  }

  /// Throws unless it succeeds.
  template <class... Arguments>
  void operator()(Arguments&&... arguments) const {
    Check(Try(std::forward<Arguments>(arguments)...));
  }

  /// For a function that returns what it made, and writes its status through a last argument.
  template <class... Arguments>
  auto Make(Arguments&&... arguments) const {
    int status = Driver::IsGone() ? Driver::kGone : 0;
    Check(status);
    auto* made = function_(std::forward<Arguments>(arguments)..., &status);
    Check(status);
    return made;
  }

  void Check(int status, const std::string& detail = "") const {
    if (status != 0) driver_.Fail(name_, status, detail);
  }

 private:
  const Driver& driver_;
  const char* name_;
  Signature* function_;
};

/// A member for a function that the vendor's header declares.
#define PBRICKS_DRIVER_CALL(name, ...) \
  DriverCall<decltype(::name)> name { *this, #name __VA_OPT__(, ) __VA_ARGS__ }

/// Owns a driver's object, which is a pointer, and releases it quietly.
template <class Handle, class Release>
struct Releaser {
  using pointer = Handle;  // NOLINT(readability-identifier-naming): std::unique_ptr asks for this name.
  const Release* release = nullptr;
  void operator()(Handle handle) const { release->Try(handle); }
};
template <class Handle, class Signature>
using Owned = std::unique_ptr<Handle, Releaser<Handle, DriverCall<Signature>>>;

/// Runs `list`, which adds devices or says why one was passed over. A DriverError becomes the absence.
Discovery Discover(void (*list)(Discovery&));

/// Marks a GPU that shares the host's memory, and leaves the host enough of it to keep its own copies.
void MarkIntegrated(DeviceDescription& description);

/// A DeviceDescription::identity.
std::string PciAddress(unsigned domain, unsigned bus, unsigned device, unsigned function);

}  // namespace pbricks::runtime

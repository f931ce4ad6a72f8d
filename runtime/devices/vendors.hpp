// The providers that have devices of their own.
#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/devices/accelerator.hpp"
#include "runtime/support/once.hpp"

namespace pbricks::runtime {

/// While one lives, its thread works behind the program's back, and may not open a driver that changes the
/// environment: the program could be reading it. Such an attempt throws NeedsProgramThread.
class InBackground {
 public:
  InBackground();
  InBackground(const InBackground&) = delete;
  InBackground& operator=(const InBackground&) = delete;
  ~InBackground();
};

struct NeedsProgramThread {};

/// A provider and, once somebody asks, its devices.
class Vendor {
 public:
  explicit Vendor(Provider provider) : provider_(std::move(provider)) {}

  const std::string& Name() const { return provider_.name; }
  const std::vector<Accelerator*>& Devices();
  /// False if it is known, without starting any device, that none is a GPU.
  bool MayHaveGpu() const;
  /// After Devices.
  const std::string& Absence() const { return absence_; }

 private:
  Provider provider_;
  Once discovered_;
  std::vector<Accelerator*> devices_;
  std::string absence_;
};

/// The best first.
std::deque<Vendor>& Vendors();
Vendor* FindVendor(std::string_view name);
/// Adds a provider after the built-in ones. Tests bring their devices this way.
void RegisterProvider(const Provider& provider);

/// True also for one GPU seen through two providers. Null is the host.
bool SameHardware(const Accelerator* a, const Accelerator* b);

}  // namespace pbricks::runtime

#include "runtime/devices/vendors.hpp"

#include <algorithm>

#include "runtime/support/process.hpp"

namespace pbricks::runtime {

namespace {

constinit thread_local int in_background = 0;

}  // namespace

InBackground::InBackground() { ++in_background; }
InBackground::~InBackground() { --in_background; }

const std::vector<Accelerator*>& Vendor::Devices() {
  discovered_.Do([this] {
    if (in_background > 0 && provider_.sets_environment) throw NeedsProgramThread();
    NoteRuntimeStarted();
    Discovery found = provider_.discover();
    absence_ = std::move(found.absence);
    for (std::unique_ptr<Device>& device : found.devices) {
      devices_.push_back(new Accelerator(Name() + ':' + std::to_string(devices_.size()), std::move(device)));
    }
  });
  return devices_;
}

bool Vendor::MayHaveGpu() const {
  NoteRuntimeStarted();
  return provider_.has_gpu == nullptr || provider_.has_gpu();
}

std::deque<Vendor>& Vendors() {
  static auto* const kVendors = new std::deque<Vendor>(DeviceProviders().begin(), DeviceProviders().end());
  return *kVendors;
}

Vendor* FindVendor(std::string_view name) {
  const auto found = std::ranges::find(Vendors(), name, &Vendor::Name);
  return found != Vendors().end() ? &*found : nullptr;
}

void RegisterProvider(const Provider& provider) { Vendors().emplace_back(provider); }

bool SameHardware(const Accelerator* a, const Accelerator* b) {
  if (a == b || a == nullptr || b == nullptr) return a == b;
  // The parts of one card share its address.
  const auto provider_of = [](const Accelerator* device) {
    return device->Name().substr(0, device->Name().find(':'));
  };
  if (provider_of(a) == provider_of(b)) return false;
  const DeviceDescription& first = a->Description();
  return first.is_gpu && !first.identity.empty() && first.identity == b->Description().identity;
}

}  // namespace pbricks::runtime

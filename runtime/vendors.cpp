#include "runtime/vendors.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "pbricks/providers.hpp"
#include "runtime/support/process.hpp"

namespace pbricks::runtime {
namespace {

DeviceInfo DescribeCpu() {
  DeviceInfo cpu{"cpu", 0, "the host's processor",
                 static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))};
  std::ifstream lines("/proc/cpuinfo");
  for (std::string line; std::getline(lines, line);) {
    const std::size_t colon = line.find(": ");
    if (!line.starts_with("model name") || colon == std::string::npos) continue;
    cpu.name = line.substr(colon + 2);
    break;
  }
  return cpu;
}

}  // namespace

const std::vector<Accelerator*>& Vendor::Devices() {
  std::call_once(discovered_, [this] {
    NoteRuntimeStarted();
    Discovery found = provider_.discover();
    absence_ = std::move(found.absence);
    for (std::unique_ptr<Device>& device : found.devices) {
      devices_.push_back(new Accelerator(Name() + ':' + std::to_string(devices_.size()), std::move(device)));
    }
  });
  return devices_;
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
  const DeviceDescription& first = a->Description();
  return first.is_gpu && !first.identity.empty() && first.identity == b->Description().identity;
}

}  // namespace pbricks::runtime

namespace pbricks {

std::vector<DeviceInfo> Devices() {
  std::vector<DeviceInfo> listed;
  std::vector<const runtime::Accelerator*> seen;
  for (runtime::Vendor& vendor : runtime::Vendors()) {
    if (runtime::InForkedChild()) break;
    int index = -1;
    for (const runtime::Accelerator* device : vendor.Devices()) {
      ++index;
      if (std::ranges::any_of(seen, [&](const auto* other) { return runtime::SameHardware(other, device); }))
        continue;
      seen.push_back(device);
      listed.push_back({vendor.Name(), index, device->Description().name, device->Description().memory});
    }
  }
  listed.push_back(runtime::DescribeCpu());
  return listed;
}

}  // namespace pbricks

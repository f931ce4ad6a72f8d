// The library's side of <pbricks/providers.hpp>.
#include "pbricks/providers.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "runtime/api/convert.hpp"
#include "runtime/devices/vendors.hpp"
#include "runtime/support/process.hpp"

namespace pbricks::detail {
namespace {

using runtime::Selection;
using runtime::TextOf;

std::string NameOfCpu() {
  std::ifstream lines("/proc/cpuinfo");
  for (std::string line; std::getline(lines, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "the host's processor";
}

}  // namespace

void abi2::ChooseProvider(Text name) { Selection::Named(runtime::ViewOf(name)).MakeCurrent(); }

void abi2::NameProvider(TextSink name) { runtime::Assign(name, Selection::Current().Name()); }

void abi2::FindAbsence(Text name, TextSink absence) {
  const Selection& selection = Selection::Named(runtime::ViewOf(name));
  const bool lost = runtime::InForkedChild() && selection.GetTier() != runtime::Tier::kSeq;
  runtime::Assign(absence, lost ? "a forked child has only 'seq'" : selection.Absence());
}

void abi2::ListDevices(void* list, void (*add)(void* list, const PlainDevice& device)) {
  std::vector<const runtime::Accelerator*> seen;
  for (runtime::Vendor& vendor : runtime::Vendors()) {
    if (runtime::InForkedChild()) break;
    int index = -1;
    for (const runtime::Accelerator* device : vendor.Devices()) {
      ++index;
      if (std::ranges::any_of(seen, [&](const auto* other) { return runtime::SameHardware(other, device); }))
        continue;
      seen.push_back(device);
      add(list, {.index = index,
                 .provider = TextOf(vendor.Name()),
                 .name = TextOf(device->Description().name),
                 .memory = device->Description().memory});
    }
  }
  add(list, {.provider = TextOf("cpu"),
             .name = TextOf(NameOfCpu()),
             .memory = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))});
}

}  // namespace pbricks::detail

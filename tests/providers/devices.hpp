#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

#include "runtime/providers/device.hpp"
#include "tests/support/catch.hpp"

namespace pbricks::test {

/// Says why and exits with 77 if the provider has no device.
inline runtime::Discovery DiscoverOrSkip(const std::string& name) {
  runtime::Discovery found{{}, "there is no such provider"};
  for (const runtime::Provider& provider : runtime::DeviceProviders()) {
    if (provider.name == name) found = provider.discover();
  }
  if (!found.devices.empty()) return found;
  std::printf("skipped: %s: %s\n", name.c_str(), found.absence.c_str());
  std::exit(77);
}

}  // namespace pbricks::test

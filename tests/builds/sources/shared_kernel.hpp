// A kernel type that files built with and without the plugin both use.
#pragma once

#include <pbricks/pbricks.hpp>
#include <string>
#include <vector>

struct SharedKernel {
  void operator()(pbricks::OutputStream<int> out) const { out.Write(7); }
};

inline std::string RunSharedKernel(const pbricks::MulticoreBrick<SharedKernel>& brick) {
  std::vector<int> out(1);
  const std::string provider = brick.GetResults(out).provider;
  return out[0] == 7 ? provider : "wrong results";
}

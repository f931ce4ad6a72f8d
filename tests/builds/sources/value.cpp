// Compiled twice, so that two different kernels have the same name, file and line.
#include <pbricks/pbricks.hpp>
#include <vector>

static int Launch() {
  std::vector<int> out(1);
  pbricks::MulticoreBrick([](pbricks::OutputStream<int> o) { o.Write(VALUE); }, {.allow_fallback = false})
      .GetResults(out);
  return out[0];
}

extern "C" int FUNCTION() { return Launch(); }

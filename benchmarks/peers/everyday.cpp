// The everyday cases, for whichever peer compiles this file.
#include <string_view>

#include "benchmarks/everyday/kernels/all.hpp"

void Everyday(const char* name, everyday::Setup& setup) {
  for (const everyday::Case& each : everyday::AllCases()) {
    if (std::string_view(name) == each.name) each.run(setup);
  }
}

#include "runtime/providers/environment.hpp"

#include <dlfcn.h>
#include <sys/single_threaded.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace pbricks::runtime {
namespace {

constexpr std::array kPoclVariables{"POCL_PREGION_VALUE_REMAT", "POCL_FORCE_PARALLEL_OUTER_LOOP"};

[[gnu::constructor(101)]] void PrepareEnvironment() {
  if (__libc_single_threaded == 0) return;
  for (const char* name : kPoclVariables) setenv(name, "0", 0);
  // Intel's driver opens its parts with RTLD_DEEPBIND, and a sanitizer answers that by ending the process.
  if (dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") == nullptr) return;
  setenv("NEOReadDebugKeys", "1", 0);
  setenv("DisableDeepBind", "1", 0);
}

}  // namespace

bool PoclIsMended() {
  return std::ranges::all_of(kPoclVariables, [](const char* name) { return std::getenv(name) != nullptr; });
}

}  // namespace pbricks::runtime

// Preloaded, this hides the functions that version 4 of SLEEF has dropped: those for processors without FMA.
#include <dlfcn.h>

#include <string_view>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] void* dlsym(void* library, const char* name) noexcept {
  static const auto kReal = reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  return std::string_view(name).starts_with("Sleef_cinz_") ? nullptr : kReal(library, name);
}

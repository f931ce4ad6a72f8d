// Opens, runs and closes each library that is named. It does not link pbricks itself.
#include <dlfcn.h>

#include <cstdio>

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    void* library = dlopen(argv[i], RTLD_NOW);
    if (!library) return std::puts(dlerror());
    void* function = dlsym(library, "One");
    std::printf("%d", reinterpret_cast<int (*)()>(function ? function : dlsym(library, "Two"))());
    dlclose(library);
    if (dlopen(argv[i], RTLD_NOW | RTLD_NOLOAD)) return std::puts(": the library stayed loaded");
  }
}

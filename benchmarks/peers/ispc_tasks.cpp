// The three functions through which ISPC's `launch` reaches threads, here OpenMP's.
#include <cstdint>
#include <cstdlib>

using Task = void (*)(void* data, int thread, int threads, int index, int count, int x, int y, int z,
                      int width, int height, int depth);

extern "C" {

// The handle can hold the one allocation, because each kernel launches once.
void* ISPCAlloc(void** handle, std::int64_t size, std::int32_t alignment) {
  return *handle = std::aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
}

void ISPCLaunch(void** /*handle*/, Task task, void* data, int count, int /*height*/, int /*depth*/) {
#pragma omp parallel for schedule(dynamic)
  for (int index = 0; index < count; ++index) task(data, 0, 1, index, count, index, 0, 0, count, 1, 1);
}

void ISPCSync(void* handle) { std::free(handle); }
}

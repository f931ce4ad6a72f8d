#pragma once

#include <cstddef>
#include <cstdint>

namespace pbricks::runtime {

/// Borrows something that can be called with the beginning and end of a range. A core that is about to call
/// it fetches the whole object at once, so the fastest ones hold by value all that they read.
struct RangeWork {
  using Call = void (*)(const void* object, std::int64_t begin, std::int64_t end);

  template <class F>
  RangeWork(const F& function)  // NOLINT(google-explicit-constructor)
      : call([](const void* object, std::int64_t begin, std::int64_t end) {
          (*static_cast<const F*>(object))(begin, end);
        }),
        object(&function),
        bytes(sizeof(F)) {}

  void operator()(std::int64_t begin, std::int64_t end) const { call(object, begin, end); }

  Call call;
  const void* object;
  std::size_t bytes;
};

}  // namespace pbricks::runtime

#pragma once

#include <utility>

#include "pbricks/detail/export.hpp"

namespace pbricks::detail {

/// An object inside the library, with a count of its handles.
class Counted;

PBRICKS_API void Retain(Counted* object) noexcept;
PBRICKS_API void Release(Counted* object) noexcept;

/// Shares a Counted, or is null.
class Handle {
 public:
  constexpr Handle() = default;
  /// Takes over the one count that a new object has.
  explicit Handle(Counted* object) : object_(object) {}
  Handle(const Handle& other) : object_(other.object_) {
    if (object_ != nullptr) Retain(object_);
  }
  Handle(Handle&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Handle() {
    if (object_ != nullptr) Release(object_);
  }

  Counted* Get() const { return object_; }

 private:
  Counted* object_ = nullptr;
};

}  // namespace pbricks::detail

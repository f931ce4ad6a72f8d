#pragma once

#include <cstddef>
#include <memory>

#include "codegen/target.hpp"
#include "pbricks/detail/plain.hpp"

namespace pbricks::runtime {

/// The caller's Options::progress, or none.
class ProgressCallback {
 public:
  ProgressCallback() = default;
  explicit ProgressCallback(const detail::PlainProgress& borrowed) : plain_(borrowed) {}

  explicit operator bool() const { return plain_.function != nullptr; }
  bool operator()(double share) const { return plain_.call(plain_.function, share); }

  /// From now on it calls a copy, so that the caller may return.
  void Detach() {
    if (!*this || copy_) return;
    copy_ = {plain_.copy(plain_.function), plain_.destroy};
    plain_.function = copy_.get();
  }

 private:
  detail::PlainProgress plain_;
  std::shared_ptr<const void> copy_;
};

/// The caller's Options, but for the provider, whichever headers the caller was built with.
struct Settings {
  codegen::MathMode math = codegen::MathMode::kExact;
  bool allow_fallback = true;
  bool check_bounds = true;
  bool check_races = true;
  int recursion_depth = 64;
  std::size_t memory_limit = 0;
  ProgressCallback progress;
};

}  // namespace pbricks::runtime

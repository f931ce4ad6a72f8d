#pragma once

#include <cfenv>
#include <cstdint>

namespace pbricks::runtime {

/// While it lives, this thread rounds to nearest and keeps subnormals, whatever the program has set: linking
/// with -ffast-math flushes subnormals process-wide.
class DefaultFloatingPoint {
 public:
  /// JIT code masks traps, since its idle lanes compute on anything. Native code keeps the program's traps
  /// and raises its flags, for debugging.
  enum class Traps : std::uint8_t { kMask, kKeep };

  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
#ifdef __x86_64__
  // Only long double uses the x87 unit, whose state is slow to save.
  explicit DefaultFloatingPoint(Traps traps = Traps::kMask)
      : traps_(traps), saved_(__builtin_ia32_stmxcsr()) {
    __builtin_ia32_ldmxcsr((saved_ & (kFlags | kMasks)) | (traps == Traps::kMask ? kMasks : 0));
  }
  ~DefaultFloatingPoint() {
    __builtin_ia32_ldmxcsr(saved_ | (traps_ == Traps::kKeep ? __builtin_ia32_stmxcsr() & kFlags : 0));
  }

 private:
  static constexpr unsigned kFlags = 0x3f;
  static constexpr unsigned kMasks = 0x1f80;

  Traps traps_;
  unsigned saved_;
#else
  explicit DefaultFloatingPoint(Traps traps = Traps::kMask) : traps_(traps) {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatingPoint() { traps_ == Traps::kKeep ? std::feupdateenv(&saved_) : std::fesetenv(&saved_); }

 private:
  Traps traps_;
  std::fenv_t saved_;
#endif
};

}  // namespace pbricks::runtime

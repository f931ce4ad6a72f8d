#pragma once

#include <atomic>

#include "runtime/auto/advisor.hpp"
#include "runtime/job/job.hpp"

namespace pbricks::runtime {

/// One kernel as AutoBricks run it beside one provider: which ways are open, and what they took.
/// It compiles in the background once the time spent on the kernel makes that worth it.
class AutoKernel {
 public:
  static AutoKernel& Of(CachedKernel& kernel, const Selection& devices);

  AutoKernel(CachedKernel& kernel, const Selection& devices);

  Prospect Survey(const Job& job, const ir::Box& box) const;
  Advice Advise(const Job& job, const ir::Box& box, const Prospect& prospect);
  void Record(const Prospect& prospect, Way way, double seconds) { advisor_.Record(prospect, way, seconds); }

  /// True if Way::kCpu or kDevice has its code. If it has never been tried, that starts in the background.
  bool Prepare(const Job& job, const ir::Box& box, Way way);
  bool IsCompiling() const;
  const Selection& SelectionOf(Way way) const;

 private:
  enum class State : std::uint8_t { kUntried, kAwaitsDriver, kCompiling, kReady, kFailed };

  void Compile(const Job& job, const ir::Box& box, Way way) noexcept;
  void LocateStreams(const Job& job, Prospect& prospect) const;

  CachedKernel& kernel_;
  const Selection& devices_;
  /// False if some fault of the kernel's would end the process in native code.
  const bool is_safe_natively_;
  ByWay<std::atomic<State>> states_{};
  std::atomic<double> spent_ = 0;
  Advisor advisor_;
};

}  // namespace pbricks::runtime

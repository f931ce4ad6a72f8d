// Every guess that the runtime makes at a speed. They describe typical hardware, and serve until a kernel
// has been measured.
#pragma once

#include <cstdint>

namespace pbricks::runtime {

/// About what a compilation takes: the yardstick for deciding on one.
inline constexpr double kCompileSeconds = 0.02;
/// What a launch adds to a device's queue when nobody waits for it.
inline constexpr double kQueuedLaunchSeconds = 4e-6;
/// What each chunk of a pipe adds: waking a thread, finding footprints, a launch and a wait.
inline constexpr double kChunkSeconds = 1e-4;
/// A shorter launch on the CPU runs on its caller's thread: to wake another and be woken by it would cost a
/// good part of that, and the caller has no core to go on with anyway ("cg").
inline constexpr double kBriefSeconds = 3e-4;
/// A launch of fewer operations is not worth spreading over the devices of one provider.
inline constexpr double kWorthSpreading = 1 << 26;
/// A GPU takes this many times another place's part of a shared launch, whose data mostly travels.
inline constexpr double kGpuShare = 8;

/// The ways to run a kernel, by rising overhead.
enum class Way : std::uint8_t {
  kInline,  ///< The host compiler's code on the calling thread.
  kNative,
  kCpu,
  kDevice,
};

/// What some elements ask of a processor, in all.
struct Effort {
  double operations = 0;
  double bytes = 0;
};

/// The time of a launch that does nothing.
double OverheadSeconds(Way way);

/// The time that an effort adds to that, with its data in place.
double WorkSeconds(const Effort& effort, Way way);

/// Between the host and a device.
double TransferSeconds(std::int64_t bytes);

}  // namespace pbricks::runtime

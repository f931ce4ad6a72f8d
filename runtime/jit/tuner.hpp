#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "codegen/program.hpp"
#include "runtime/devices/accelerator.hpp"
#include "runtime/jit/duel.hpp"
#include "runtime/support/estimates.hpp"

namespace pbricks::runtime {

class CachedKernel;
struct Choice;

/// A program, loaded. It is never unloaded.
struct Code {
  codegen::Program program;
  std::unique_ptr<Module> module;       ///< On a device.
  codegen::CpuEntry entry = nullptr;    ///< On the CPU.
  std::shared_ptr<const void> mapping;  ///< Holds `entry`.
  bool has_status = false;
  bool has_prints = false;
};

/// What PBRICKS_TUNE asks for.
enum class TuningMode : std::uint8_t {
  kOff,
  kOn,
  kEager,  ///< Trials start at the first launch.
  kAll,    ///< Each launch takes the next schedule, for ever.
};
TuningMode AskedTuningMode();

/// The code for one request. Once it has run for longer than it took to compile, it tries its other
/// schedules on real launches and keeps the fastest, in the disk cache too.
class Variant {
 public:
  /// A request that has a schedule keeps it.
  Variant(const CachedKernel& kernel, Accelerator* device, codegen::Request request, bool tunes);

  /// Sets the choice's code, variant, tuning and trial. Throws codegen::Unsupported, or DriverError.
  void Pick(Choice& choice, Counters& counters);
  /// The launch took `seconds`, of which `earned` count towards the next compilation.
  void Record(const Choice& choice, double seconds, double earned, std::int64_t elements);
  bool HasFailed() const { return failed_; }

 private:
  struct Tuning {
    codegen::Schedule schedule;
    std::unique_ptr<Code> code;
  };

  void Start(Counters& counters);
  std::unique_ptr<Code> Compile(std::optional<codegen::Schedule> schedule, Counters& counters);
  /// The tuning that the next launch should time, or -1.
  int NextTrial(Counters& counters);
  void EndDuel();
  std::string NoteKey() const;

  const CachedKernel& kernel_;
  Accelerator* const device_;
  codegen::Request request_;
  const TuningMode mode_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> tuning_;

  std::mutex mutex_;
  std::string failure_;
  int load_failures_ = 0;
  std::vector<Tuning> tunings_;  ///< Empty until the first has been compiled.
  bool forced_ = false;          ///< They come from PBRICKS_SCHEDULE.
  int best_ = 0;
  int challenger_ = 1;
  Duel duel_;
  double debt_ = 0;  ///< Seconds to earn before the next compilation.
};

}  // namespace pbricks::runtime

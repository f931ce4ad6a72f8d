#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "codegen/program.hpp"
#include "runtime/devices/accelerator.hpp"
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

/// The code for one request. Once it has run for much longer than it took to compile, it tries its
/// other tunings on real launches and keeps the fastest, in the disk cache too.
class Variant {
 public:
  Variant(const CachedKernel& kernel, Accelerator* device, codegen::Request request, bool tunes);

  /// Sets the choice's code, variant, tuning and trial. Throws codegen::Unsupported, or DriverError.
  void Pick(Choice& choice, Counters& counters);
  void Record(int tuning, bool is_trial, double seconds, std::int64_t elements);
  bool HasFailed() const { return failed_; }

 private:
  const Code& Compiled(int tuning, Counters& counters);
  void Recall();
  const Code* StartTrial(Counters& counters);
  void EndTrial();
  std::string NoteKey() const;

  const CachedKernel& kernel_;
  Accelerator* const device_;
  codegen::Request request_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> tuning_;

  std::mutex mutex_;
  std::string failure_;
  int load_failures_ = 0;
  std::map<int, std::unique_ptr<Code>> codes_;
  const Code* best_code_ = nullptr;
  int best_ = 0;
  double best_pace_ = 0;  ///< Seconds an element.
  double debt_ = 0;       ///< Seconds to run before the next compilation.
  double compile_seconds_ = 0;
  int trial_ = 0;
  int trial_runs_ = 0;
  double trial_pace_ = 0;
};

}  // namespace pbricks::runtime

#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/jit/launch_key.hpp"
#include "runtime/jit/prominence.hpp"
#include "runtime/jit/tuner.hpp"

namespace pbricks::runtime {

/// The code that one launch will run.
struct Choice {
  const Code* code = nullptr;
  Variant* variant = nullptr;
  int tuning = 0;
  /// The launch's time decides between tunings, so it must be measured.
  bool is_trial = false;
  /// The kernel's, or null.
  Prominence* prominence = nullptr;
  /// Where the earnings of launches with these shapes add up, or null.
  std::atomic<double>* shape_seconds = nullptr;

  /// Tells how long the kernel took over `elements`.
  void Record(double seconds, std::int64_t elements) const;
};

/// One kernel's compiled forms for one place, and the policy that adds to them: shapes and values
/// become constants once they have proved stable, in a bounded number of variants.
class Variants {
 public:
  Variants(const CachedKernel& kernel, Accelerator* device) : kernel_(kernel), device_(device) {}

  Accelerator* GetDevice() const { return device_; }

  /// Compiles if need be. Throws codegen::Unsupported, or DriverError.
  Choice Choose(const LaunchKey& key, Counters& counters);

  /// Elements a second when this place shares a launch: as last measured, and as last acted on.
  std::atomic<double> measured_rate = 0;
  std::atomic<double> planned_rate = 0;

 private:
  /// The domain, then each parameter's extents.
  using Shapes = std::vector<ir::Extents>;
  /// By position in ir::Usage::steering_values.
  using Values = std::vector<std::optional<ir::Bits>>;

  struct Entry {
    LaunchKey::Flags flags;
    Shapes shapes;
    bool specialised;
    Values values;
    std::unique_ptr<Variant> variant;
  };

  struct ValueHistory {
    ir::Bits bits = 0;
    int repeats = 0;
    double since = 0;     ///< History::seconds when it last changed.
    double patience = 0;  ///< How long it must stay. It grows with each change.
  };

  struct History {
    Shapes shapes;
    std::uint64_t last_use = 0;
    int launches = 0;
    std::atomic<double> seconds = 0;
    std::vector<ValueHistory> values;
  };

  Entry* FindSpecialised(const LaunchKey& key);
  Entry& Generic(const LaunchKey& key);
  Entry& Add(const LaunchKey& key, bool specialised, Values values);
  History& Observe(const LaunchKey& key);
  Entry* Specialise(const LaunchKey& key, const History& history, Entry* present);

  const CachedKernel& kernel_;
  Accelerator* const device_;
  /// Only specialised code has several schedules.
  const bool tries_all_ = AskedTuningMode() == TuningMode::kAll;

  Prominence prominence_;

  std::mutex mutex_;
  std::deque<Entry> entries_;
  int specialised_ = 0;
  int shape_variants_ = 0;
  std::deque<History> histories_;
  std::uint64_t clock_ = 0;
};

}  // namespace pbricks::runtime

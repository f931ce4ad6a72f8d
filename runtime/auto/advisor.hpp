#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>

#include "runtime/devices/selection.hpp"
#include "runtime/support/estimates.hpp"

namespace pbricks::runtime {

inline constexpr std::size_t kWays = 4;

/// One value for each Way.
template <class T>
struct ByWay : std::array<T, kWays> {
  T& operator[](Way way) { return this->data()[static_cast<std::size_t>(way)]; }
  const T& operator[](Way way) const { return this->data()[static_cast<std::size_t>(way)]; }
};

/// What the Advisor knows of a launch before it chooses.
struct Prospect {
  std::int64_t elements = 0;
  /// The seconds that a device spends on host memory that the launch borrows.
  double borrowing = 0;
  /// By way: whether it can run the launch now, and WorkSeconds.
  ByWay<bool> is_open{};
  ByWay<double> work{};
  /// For the host, then the device: the seconds to bring the streams there, and the seconds that it took
  /// to bring the written streams from there to the other side, if they are on it.
  std::array<double, 2> arrival{};
  std::array<double, 2> departure{};
};

struct Advice {
  Way way = Way::kCpu;
  /// The way is being measured, so the launch's time must be recorded.
  bool is_trial = false;
  /// What the launch should take, without moving streams.
  double seconds = 0;
};

/// Chooses among the ways to run one kernel. It takes the way that should end first, and lets every other
/// earn a trial: with what it would have saved, and with a small share of all the time spent.
class Advisor {
 public:
  /// Some way must be open.
  Advice Choose(const Prospect& prospect);
  /// `seconds` leaves out compilation and the moving of streams.
  void Record(const Prospect& prospect, Way way, double seconds);

 private:
  struct Measurement {
    double pace = 0;  ///< Seconds an element; 0 before the first run.
    int runs = 0;     ///< Since its last trial began.
    double credit = 0;
  };

  /// The launches whose sizes have the same highest bit.
  struct Class {
    ByWay<Measurement> ways{};
    Way last = Way::kInline;
    bool on_trial = false;  ///< Of `last`.
    /// For the host and the device: the transfers that staying there causes between launches.
    std::array<double, 2> upkeep{};
  };

  Class& ClassOf(const Prospect& prospect);
  double Expect(const Class& known, const Prospect& prospect, Way way) const;
  static Way FindChallenger(Class& known, const Prospect& prospect, const ByWay<double>& steady, Way best);

  std::mutex mutex_;
  std::array<std::unique_ptr<Class>, 128> classes_;
  /// How much longer than WorkSeconds each way has taken, or 0.
  ByWay<double> scales_{};
};

}  // namespace pbricks::runtime

#include "runtime/auto/advisor.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace pbricks::runtime {
namespace {

constexpr std::array kAllWays{Way::kInline, Way::kNative, Way::kCpu, Way::kDevice};
/// The first runs somewhere meet cold caches and sleeping threads.
constexpr int kTrialRuns = 3;
/// A trial ends early once the way loses by more than cold caches explain.
constexpr double kHopelessSeconds = 0.01;
constexpr double kHopelessFactor = 3;
/// The share of the time that may go into trying each of the slower ways again.
constexpr double kCuriosity = 0.01;
/// A way that has never run may be this much faster than its estimate.
constexpr double kOptimism = 2;
/// One slow launch, such as one that was preempted, raises a pace by no more than this factor.
constexpr double kSteepestRise = 1.05;

std::size_t SideOf(Way way) { return way == Way::kDevice ? 1 : 0; }

double FixedSeconds(const Prospect& prospect, Way way) {
  return OverheadSeconds(way) + (way == Way::kDevice ? prospect.borrowing : 0);
}

}  // namespace

Advisor::Class& Advisor::ClassOf(const Prospect& prospect) {
  const auto bits = static_cast<std::size_t>(std::bit_width(static_cast<std::uint64_t>(prospect.elements)));
  std::unique_ptr<Class>& known = classes_[2 * bits + (prospect.borrowing > 0 ? 1 : 0)];
  if (!known) known = std::make_unique<Class>();
  return *known;
}

double Advisor::Expect(const Class& known, const Prospect& prospect, Way way) const {
  if (known.ways[way].pace > 0) return known.ways[way].pace * static_cast<double>(prospect.elements);
  // Where the IR misjudges a loop, it does so for every way. Compiled code is the better witness.
  double scale = 1;
  for (const Way witness : {Way::kInline, Way::kNative, Way::kDevice, Way::kCpu, way}) {
    if (scales_[witness] > 0) scale = scales_[witness];
  }
  return FixedSeconds(prospect, way) + scale * prospect.work[way];
}

Advice Advisor::Choose(const Prospect& prospect) {
  const std::scoped_lock lock(mutex_);
  Class& known = ClassOf(prospect);
  const std::size_t stayed = SideOf(known.last);
  if (known.ways[known.last].pace > 0)
    known.upkeep[stayed] = prospect.arrival[stayed] + prospect.departure[stayed];
  ByWay<double> steady{};
  Way best = Way::kCpu;
  double soonest = INFINITY;
  for (const Way way : kAllWays) {
    if (!prospect.is_open[way]) continue;
    const double seconds = Expect(known, prospect, way);
    steady[way] = seconds + known.upkeep[SideOf(way)];
    const double end = std::max(steady[way], seconds + prospect.arrival[SideOf(way)]);
    if (end < soonest) std::tie(best, soonest) = std::pair(way, end);
  }
  const bool is_hopeless = steady[known.last] > kHopelessFactor * steady[best] + kHopelessSeconds;
  known.on_trial = known.on_trial && prospect.is_open[known.last] &&
                   known.ways[known.last].runs < kTrialRuns && !is_hopeless;
  if (!known.on_trial) {
    known.last = FindChallenger(known, prospect, steady, best);
    Measurement& chosen = known.ways[known.last];
    known.on_trial = known.last != best || chosen.pace == 0;
    if (known.on_trial) chosen.runs = 0;
    chosen.credit = 0;
  }
  return {known.last, known.on_trial, steady[known.last]};
}

/// Moving streams is like buying what one has been renting: it is due when the rent paid equals the price.
Way Advisor::FindChallenger(Class& known, const Prospect& prospect, const ByWay<double>& steady, Way best) {
  Way challenger = best;
  for (const Way way : kAllWays) {
    if (way == best || !prospect.is_open[way]) continue;
    Measurement& other = known.ways[way];
    double hope = steady[way];
    if (other.pace == 0) {
      // A scale that small launches gave may be mostly overhead, so this size's best way has its say too.
      const double by_analogy = FixedSeconds(prospect, way) + known.upkeep[SideOf(way)] +
                                steady[best] * prospect.work[way] / prospect.work[best];
      hope = std::min(hope, by_analogy) / kOptimism;
    }
    const double gain = steady[best] - hope;
    const double move = SideOf(way) != SideOf(best) ? prospect.arrival[SideOf(way)] : 0;
    const double price = gain > 0 ? move : 2 * move + kTrialRuns * (steady[best] / 8 - gain);
    other.credit += std::max(gain, 0.0) + kCuriosity * steady[best];
    if (other.credit >= price) challenger = way;
  }
  return challenger;
}

void Advisor::Record(const Prospect& prospect, Way way, double seconds) {
  const std::scoped_lock lock(mutex_);
  Measurement& measured = ClassOf(prospect).ways[way];
  const double pace = std::max(seconds, 1e-9) / static_cast<double>(prospect.elements);
  const double ceiling = measured.pace * (measured.runs < kTrialRuns ? 1 : kSteepestRise);
  measured.pace = measured.runs == 0 ? pace : std::min(pace, ceiling);
  measured.runs = std::min(measured.runs + 1, kTrialRuns);
  const double fixed = FixedSeconds(prospect, way);
  const double whole = measured.pace * static_cast<double>(prospect.elements);
  if (measured.runs > 1 && whole > 8 * fixed) scales_[way] = (whole - fixed) / prospect.work[way];
}

}  // namespace pbricks::runtime

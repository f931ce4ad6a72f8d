// What a row is given: it names its kernel, the peers' function and the data, then calls Measure.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <pbricks/pbricks.hpp>
#include <span>
#include <tuple>

#include "benchmarks/comparison.hpp"
#include "benchmarks/peers/peers.hpp"
#include "benchmarks/row.hpp"
#include "benchmarks/timing.hpp"

namespace pb = pbricks;

namespace benchmark {

enum class Mode {
  kFull,
  kQuick,        ///< Fewer runs, and smaller data outside the everyday rows.
  kCheck,        ///< Tiny data, compared with the peers and not timed.
  kFirstLaunch,  ///< Tiny data and no peers: how much longer the first launch takes than the second.
};

struct Settings {
  Mode mode = Mode::kFull;
  pb::Math math = pb::Math::kFused;
  /// For which ours runs, and may be tuned, before it is timed. Timing takes half as long again.
  double seconds = 1;
  // These are for the everyday rows.
  double scale = 1;
  bool sweep = false;
  std::string libraries;  ///< The file that peers/libraries.py wrote.
};

struct Sizes {
  int cpu, gpu, quick, tiny;
};

inline constexpr auto kTwice = [](pb::InputStream<float> in, pb::OutputStream<float> out) {
  out.Write(2 * in.Current());
};

/// Calls `work` on all cores, with ranges that cover [0, count).
void InParallel(std::size_t count, const std::function<void(std::size_t, std::size_t)>& work);

/// Uniform in [low, high), and the same on every run.
void FillRandomly(std::span<float> values, float low, float high);
pb::Stream<float> Random(const pb::Shape& shape, float low = 0, float high = 1);

class Bench {
 public:
  Bench(const Row& row, std::string provider, Settings settings);

  const std::string& Name() const { return row_.name; }
  const Settings& GetSettings() const { return settings_; }

  const std::string& Provider() const { return provider_; }
  bool OnGpu() const { return provider_ != "cpu"; }
  int Size(const Sizes& sizes) const;
  /// This provider, with no fallback.
  pb::Options GetOptions() const;

  /// pbricks's side is `GpuBrick(kernel).GetResults(args...)`.
  template <class Kernel, class... Args>
  void Ours(const Kernel& kernel, Args&&... args) {
    OursBy([kernel, held = std::tuple<Args...>(args...)](const pb::Options& options) {
      return [brick = pb::GpuBrick(kernel, options), held] {
        return std::apply([&](auto&... each) { return brick.GetResults(each...); }, held);
      };
    });
  }

  /// The general form: `prepare` makes the bricks, and what it returns is timed.
  using Launcher = std::function<pb::Report()>;
  void OursBy(const std::function<Launcher(const pb::Options&)>& prepare);

  /// A peer that the row itself builds from bricks, and whose results it checks with Require. Ours comes
  /// first.
  void Rival(const std::string& name, const Launcher& launch, const std::string& variant = "");
  /// A peer that the row has set up, and checks, by itself.
  void Add(Contender peer) { contenders_.push_back(std::move(peer)); }
  /// The peers that the row's targets name.
  std::vector<std::string> PeerNames() const;
  /// Where times are taken, launches for this long, and 50 times if that takes less than five times as long.
  void Settle(const Launcher& launch, double seconds) const;
  void Require(bool results_are_right) const;

  /// The other side is this function of peers.hpp, in each peer that the row's targets name.
  template <class Signature, class... Args>
  void Peers(const char* function, Args... args) {
    AddPeers(function, [=](void* address) { reinterpret_cast<Signature*>(address)(args...); });
  }

  /// The stream's data, where the peers can read it.
  template <class T>
  const T* In(const pb::Stream<T>& stream) {
    return static_cast<const T*>(Share(std::as_bytes(stream.Read())));
  }

  /// Room for a peer's result, which must match `ours` when both are read as numbers of type `Scalar`.
  template <class Scalar, class T>
  T* Out(const pb::Stream<T>& ours) {
    const auto read = [&ours] { return std::as_bytes(ours.Read()); };
    return static_cast<T*>(AddOutput(ours.Size() * sizeof(T), OnGpu(), read, Mismatches<Scalar>));
  }

  /// The same for a result that the peer leaves on the host.
  template <class T>
  T* HostOut(std::span<T> ours) {
    const auto read = [ours] { return std::as_bytes(ours); };
    return static_cast<T*>(AddOutput(ours.size_bytes(), false, read, Mismatches<T>));
  }

  /// What one run does, for the rate that is printed. Bytes are those that must cross the memory bus.
  void Moves(double bytes);
  void Computes(double operations);
  /// One run is this many of what the row reports a time for.
  void Repeats(int times) { repeats_ = times; }
  /// The most seconds that a Measure spends on timing.
  void SetBudget(double seconds) { budget_ = std::min(budget_, seconds); }

  /// Checks each peer's results against ours, times all, and records a finding for each target.
  /// It then forgets the contenders, so a row may measure several cases, told apart by `suffix`.
  void Measure(const Tolerance& tolerance = {}, const std::string& suffix = "");

  /// For what is no ratio. A finding without a row's name gets this row's.
  void Record(Finding finding);

  std::vector<Finding>& Findings() { return findings_; }

 private:
  using Bytes = std::span<const std::byte>;

  struct Output {
    pb::Stream<std::byte> host;  // a Stream, so that peers write to the same kind of memory as we do
    void* device;
    std::function<Bytes()> ours;
    Comparison compare;
  };

  const Targets& OwnTargets() const { return *(OnGpu() ? row_.gpu : row_.cpu); }
  void AddPeers(const char* function, const std::function<void(void*)>& call);
  void* AllocateOnDevice(std::size_t bytes);
  const void* Share(Bytes bytes);
  void* AddOutput(std::size_t bytes, bool on_device, std::function<Bytes()> ours, Comparison compare);
  void Verify(const Contender& peer, const Tolerance& tolerance);
  void Time();
  Finding Judge(const Target& target) const;

  const Row& row_;
  std::string provider_;
  Settings settings_;
  Mode mode_ = settings_.mode;
  std::vector<Contender> contenders_;  // ours first
  std::vector<Output> outputs_;
  std::vector<std::shared_ptr<void>> device_memory_;
  double work_ = 0;
  std::string work_unit_;
  int repeats_ = 1;
  double budget_ = settings_.seconds / 2;
  std::vector<Finding> findings_;
};

}  // namespace benchmark

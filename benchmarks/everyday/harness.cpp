#include "benchmarks/everyday/harness.hpp"

#include <stdexcept>

#include "benchmarks/everyday/backends/pbricks.hpp"
#include "benchmarks/libraries.hpp"
#include "benchmarks/modules.hpp"

namespace everyday {
namespace {

using benchmark::Bench;
using benchmark::Mode;

/// A tie, or a ray that grazes a sphere, may fall either way when other products are fused.
constexpr double kOutliers = 1e-3;

struct Timing {
  Work work;
  double seconds = 0;
  bool has_plane = false;

  double Pace() const { return (work.operations > 0 ? work.operations : work.bytes) / seconds; }
};

/// One case at one size, on all back ends.
class Contest final : public Setup {
 public:
  Contest(Bench& bench, const Case& ours, const Sizing& sizing, std::string suffix)
      : Setup(sizing), bench_(bench), case_(ours), suffix_(std::move(suffix)) {
    const std::vector<std::string> names = bench.PeerNames();
    // Only a full run has time for more than the plain peer, which comes first.
    const bool all = settings_.mode == Mode::kFull && !settings_.sweep;
    const std::size_t count = settings_.mode == Mode::kFirstLaunch ? 0 : all ? names.size() : 1;
    for (const std::string& name : std::span(names).first(count)) {
      for (const benchmark::Module& module : benchmark::OpenPeer(name).modules) {
        if (void* entry = module.Find("Everyday"))
          peers_.push_back({name, module.variant, reinterpret_cast<decltype(&Everyday)>(entry)});
      }
    }
  }

  Timing Hold() {
    case_.run(*this);
    timing_.has_plane = HasPlane();
    return timing_;
  }

 private:
  struct Peer {
    std::string name, variant;
    decltype(&Everyday) entry;
  };

  const void* Share(std::size_t count, std::size_t size, const Fill& fill) override {
    if (offers_.empty()) {
      void* values = inputs_.emplace_back(pb::Shape{count * size}).Edit().data();
      benchmark::InParallel(count, [&](std::size_t begin, std::size_t end) { fill(values, begin, end); });
    }
    return inputs_.at(next_input_++).Read().data();
  }

  void Accept(const Offer& offer) override {
    if (offers_.empty()) EnterOurs(offer);
    offers_.push_back(&offer);
    next_input_ = 0;
    if (offers_.size() <= peers_.size()) return peers_[offers_.size() - 1].entry(case_.name, *this);
    for (std::size_t i = 0; i < peers_.size(); ++i)
      bench_.Add({peers_[i].name, peers_[i].variant, [&run = offers_[i + 1]->run] { return run(), 0; }});
    if (settings_.scale == 1 && !settings_.sweep && settings_.mode != Mode::kCheck)
      benchmark::QuoteLibraries(bench_, [&ours = *offers_[0]] { return ours.magnitude(ours.result()); });
    bench_.Measure({}, suffix_);
    timing_.seconds = bench_.Findings().back().seconds;
    if (early_seconds_ > 0 && !settings_.sweep) {
      bench_.Record({.against = "its launches 2 to 4",
                     .set = "launches 2 to 4",
                     .value = timing_.seconds / early_seconds_,
                     .bound = 1 / 1.3,
                     .seconds = early_seconds_,
                     .peer_seconds = timing_.seconds});
    }
    for (std::size_t i = 0; i < peers_.size(); ++i) Compare(*offers_[i + 1], peers_[i].name);
  }

  void EnterOurs(const Offer& ours) {
    timing_.work = ours.work;
    ours.work.operations > 20 * ours.work.bytes ? bench_.Computes(ours.work.operations)
                                                : bench_.Moves(ours.work.bytes);
    const auto launch = [&ours] {
      compilations = 0;
      ours.run();
      return pb::Report{.compilations = compilations};
    };
    bench_.Rival("pbricks", launch);
    if (settings_.mode != Mode::kFull && settings_.mode != Mode::kQuick) return;
    launch();
    early_seconds_ =
        std::min({benchmark::Seconds(launch), benchmark::Seconds(launch), benchmark::Seconds(launch)});
  }

  void Compare(const Offer& theirs, const std::string& peer) const {
    const Offer& ours = *offers_[0];
    const double share = ours.compare(ours.result(), theirs.result(), ours.tolerance);
    if (share > (ours.tolerance > 0 ? kOutliers : 0))
      throw std::runtime_error(std::to_string(100 * share) + "% of the results of " + bench_.Name() +
                               suffix_ + " differ from those of " + peer);
  }

  Bench& bench_;
  const benchmark::Settings& settings_ = bench_.GetSettings();
  Case case_;
  std::string suffix_;
  std::vector<Peer> peers_;
  std::vector<const Offer*> offers_;  // ours first
  std::vector<pb::Stream<std::byte>> inputs_;
  std::size_t next_input_ = 0;
  double early_seconds_ = 0;
  Timing timing_;
};

}  // namespace

void Measure(Bench& bench, const std::vector<Case>& cases) {
  const benchmark::Settings& settings = bench.GetSettings();
  const bool tiny = settings.mode == Mode::kCheck || settings.mode == Mode::kFirstLaunch;
  const Sizing stated = tiny ? Sizing{.scale = 1e-3, .nudge = 1} : Sizing{settings.scale};
  const Timing base = Contest(bench, cases[0], stated, "").Hold();
  if (!settings.sweep) return;

  const auto sweep = [&](const Case& each, int nudge, double aspect, const std::string& suffix) {
    const Timing timing = Contest(bench, each, {stated.scale, stated.nudge + nudge, aspect}, suffix).Hold();
    if (tiny) return;
    // Another type or shape may have another speed by nature.
    const bool alike = nudge != 0 || (aspect == 1 && timing.work.bytes == base.work.bytes);
    bench.Record({.row = bench.Name() + suffix,
                  .against = "the row's pace",
                  .set = alike ? "the row's pace" : "",
                  .value = timing.Pace() / base.Pace(),
                  .bound = alike ? 1 / 1.25 : 0,
                  .seconds = timing.seconds});
  };
  sweep(cases[0], -1, 1, ":n-1");
  sweep(cases[0], 1, 1, ":n+1");
  if (base.has_plane) {
    sweep(cases[0], 0, 16, ":thin");
    sweep(cases[0], 0, 1.0 / 16, ":wide");
  }
  for (const Case& variant : std::span(cases).subspan(1))
    sweep(variant, 0, 1, variant.name + bench.Name().size());
}

}  // namespace everyday

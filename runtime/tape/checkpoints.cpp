// Binomial checkpointing (Griewank and Walther's Revolve), for steps that form a graph rather than a chain.
//
// When a step lacks a value, a survey walks back from it until all that is wanted can be made from what the
// ledger has. That gives the steps to replay, and the bytes that are live at each cut between them. The room
// beyond the working set is so many checkpoints, and the binomial rule says how far to go before the next:
// the replay stops at a cut near there where least is live, and the versions live at it stay. No stack is
// kept, since the next survey ends at that cut by itself.
#include "runtime/tape/checkpoints.hpp"

#include <algorithm>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "pbricks/errors.hpp"

namespace pbricks::runtime::tape {
namespace {

/// A time step seldom has more launches than twice this.
constexpr int kWidestSearch = 32;

/// How many steps can be reversed with that many saved states, running none more than `repeats` times.
double Reach(std::int64_t states, int repeats) {
  double reach = 1;
  for (int repeat = 1; repeat <= repeats; ++repeat)
    reach = reach * static_cast<double>(states + repeat) / repeat;
  return reach;
}

/// How far to go before the next checkpoint. `states` counts the one at the start.
int BinomialStride(int length, std::int64_t states) {
  int repeats = 1;
  while (Reach(states, repeats) < length) ++repeats;
  const double stride = std::min(Reach(states, repeats - 1), length - Reach(states - 1, repeats - 1));
  return std::clamp(static_cast<int>(stride), 1, length - 1);
}

struct Survey {
  int first = 0;
  int last = 0;
  /// By step, from `last` down: it is replayed; the bytes of missing versions that are live before it.
  std::vector<bool> replays;
  std::vector<std::int64_t> live;
  std::unordered_map<VersionId, int> last_uses;
  std::unordered_set<VersionId> needed;  ///< By derivatives, and not only by replays.
  std::int64_t needed_bytes = 0;
  std::int64_t peak = 0;

  std::int64_t LiveAt(int cut) const { return live[last - cut]; }
};

class Scheduler {
 public:
  Scheduler(const Steps& steps, const std::vector<VersionIds>& needs, Ledger& ledger)
      : steps_(steps), needs_(needs), ledger_(ledger), last_(static_cast<int>(steps.size()) - 1) {}

  std::int64_t Replays() const { return replays_; }

  bool LacksAny() const {
    return std::ranges::any_of(needs_, [this](const VersionIds& ids) { return Lacks(ids); });
  }

  void RequireRoom() const {
    if (!ledger_.HasOverflowed() && !LacksAny()) return;
    const std::int64_t peak = MakeSurvey(last_, true).peak;
    if (!ledger_.HasOverflowed() && ledger_.RootBytes() + peak <= ledger_.Limit()) return;
    // With room for all that the recording wished to hold, nothing is replayed.
    const std::int64_t wished = ledger_.WishedBytes();
    const bool wish_will_do = wished > 0 && wished < peak && ledger_.RootBytes() + wished > ledger_.Limit();
    const std::int64_t least =
        std::max(ledger_.MostRootBytes(), ledger_.RootBytes() + (wish_will_do ? wished : peak));
    throw ProviderError("the tape's memory limit of " + std::to_string(ledger_.Limit()) +
                        " bytes is too low; this recording needs at least " + std::to_string(least) +
                        " bytes");
  }

  void Reverse(const std::function<void(int)>& visit) {
    for (int step = last_; step >= 0; --step) {
      while (Lacks(needs_[step])) Approach(step);
      visit(step);
    }
  }

  void Forward(const std::function<void(int)>& visit) {
    if (LacksAny()) {
      while (!ledger_.Spare().empty()) ledger_.Release(*ledger_.Spare().begin());
    }
    Advance(MakeSurvey(last_, true, true), last_ + 1, false, visit);
  }

 private:
  bool Lacks(const VersionIds& ids) const {
    return std::ranges::any_of(ids, [this](VersionId id) { return !ledger_[id].data; });
  }

  /// What it takes to give `last`, and the steps on the way to it, their needs.
  Survey MakeSurvey(int last, bool is_whole, bool uses_spare = false) const {
    Survey survey{last, last};
    std::int64_t live = 0;
    std::size_t open = 0;
    const auto want = [&](VersionId id, int step) {
      const Version& version = ledger_[id];
      if (version.IsRoot() || (version.data && (!version.is_held || !is_whole || uses_spare))) return false;
      if (survey.last_uses.try_emplace(id, step).second) {
        live += version.form.bytes;
        ++open;
      }
      return true;
    };
    for (int step = last; step >= 0 && (step == last || open > 0 || is_whole); --step) {
      std::int64_t written = 0;
      bool is_replayed = false;
      for (const VersionId id : steps_[step]->writes) {
        written += ledger_[id].form.bytes;
        if (!survey.last_uses.contains(id)) continue;
        is_replayed = true;
        live -= ledger_[id].form.bytes;
        --open;
      }
      for (const VersionId id : needs_[step]) {
        if (want(id, step) && survey.needed.insert(id).second) survey.needed_bytes += ledger_[id].form.bytes;
      }
      for (const VersionId id : steps_[step]->reads) {
        if (is_replayed) want(id, step);
      }
      survey.first = step;
      survey.replays.push_back(is_replayed);
      survey.live.push_back(live);
      survey.peak = std::max(survey.peak, live + (is_replayed ? written : 0));
    }
    return survey;
  }

  /// The cut near `wish` where least is live.
  static int BestCut(const Survey& survey, int wish) {
    const int width = std::min({kWidestSearch, (wish - survey.first + 1) / 2, (survey.last - wish + 1) / 2});
    int best = wish;
    for (int distance = 1; distance <= width; ++distance) {
      for (const int cut : {wish - distance, wish + distance}) {
        if (cut > survey.first && cut <= survey.last && survey.LiveAt(cut) < survey.LiveAt(best)) best = cut;
      }
    }
    return best;
  }

  /// Replays up to a new checkpoint, or up to `target`.
  void Approach(int target) {
    const std::set<VersionId>& spare = ledger_.Spare();
    while (!spare.empty() && ledger_[*spare.rbegin()].producer >= target) ledger_.Release(*spare.rbegin());
    Survey survey = MakeSurvey(target, false);
    while (survey.peak > ledger_.Room() && !spare.empty()) {
      ledger_.Release(*spare.rbegin());
      survey = MakeSurvey(target, false);
    }
    const std::int64_t room = ledger_.Room() - survey.peak;
    if (survey.needed_bytes <= room) return Advance(survey, target, true);
    const int length = target - survey.first + 1;
    const std::int64_t state = survey.LiveAt(BestCut(survey, survey.first + length / 2));
    const int cut =
        BestCut(survey, survey.first + BinomialStride(length, 1 + room / std::max<std::int64_t>(state, 1)));
    Advance(survey, survey.LiveAt(cut) <= room ? cut : target, false);
  }

  void Replay(const Step& step) {
    Workshop& workshop = ledger_.GetWorkshop();
    std::vector<Data> outputs;
    for (const VersionId id : step.writes) outputs.push_back(workshop.Blank(ledger_[id].form));
    step.Replay(ledger_, outputs);
    ++replays_;
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      const VersionId id = step.writes[index];
      ledger_[id].data ? workshop.Recycle(outputs[index]) : ledger_.Hold(id, outputs[index]);
    }
  }

  /// Replays the steps before `end`. Of what they make, it keeps what is live there, and perhaps all that is
  /// needed.
  void Advance(const Survey& survey, int end, bool keeps_needed, const std::function<void(int)>& visit = {}) {
    for (int index = std::max(survey.first, 0); index < end; ++index) {
      const Step& step = *steps_[index];
      if (visit) visit(index);
      VersionIds unused;
      if (survey.replays[survey.last - index]) {
        for (const VersionId id : step.writes) {
          if (!ledger_[id].data && !survey.last_uses.contains(id)) unused.push_back(id);
        }
        Replay(step);
      }
      for (const VersionIds* ids : {&step.reads, &needs_[index]}) {
        for (const VersionId id : *ids) {
          const auto use = survey.last_uses.find(id);
          if (use != survey.last_uses.end() && use->second == index &&
              !(keeps_needed && survey.needed.contains(id)))
            unused.push_back(id);
        }
      }
      for (const VersionId id : unused) ledger_.Release(id);
    }
  }

  const Steps& steps_;
  const std::vector<VersionIds>& needs_;
  Ledger& ledger_;
  const int last_;
  std::int64_t replays_ = 0;
};

}  // namespace

std::int64_t VisitWithValues(const Steps& steps, const std::vector<VersionIds>& needs, bool is_reverse,
                             Ledger& ledger, const std::function<void(int step)>& visit) {
  Scheduler scheduler(steps, needs, ledger);
  scheduler.RequireRoom();
  is_reverse ? scheduler.Reverse(visit) : scheduler.Forward(visit);
  return scheduler.Replays();
}

}  // namespace pbricks::runtime::tape

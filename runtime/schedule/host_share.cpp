#include "runtime/host/cpu.hpp"
#include "runtime/host/native.hpp"
#include "runtime/host/rehearsal.hpp"
#include "runtime/schedule/share.hpp"
#include "runtime/support/trace.hpp"

namespace pbricks::runtime {
namespace {

class HostShare : public Share {
 public:
  HostShare(const Job& job, const Portion& portion, const Route& route, const Choice& choice,
            Counters& counters)
      : job_(job),
        portion_(portion),
        tier_(route.tier),
        order_(OrderOf(route)),
        choice_(choice),
        memory_(FetchToHost(job, portion_.reaches, counters)) {}

  void Commit() override { MarkWrittenOnHost(job_, portion_.reaches); }

  void Run(Progress& progress, Outcome& outcome, Counters& counters) override {
    double seconds = 0;
    if (tier_ == Tier::kJit) {
      RunTasks(CpuRunner(job_, *choice_.code, memory_, true), portion_.box, "cpu", progress, outcome, seconds,
               counters);
      choice_.Record(seconds, portion_.box.Size());
    } else {
      const NativeRunner runner(job_, memory_, order_);
      const std::optional<Mishap> mishap =
          order_ == NativeRunner::Order::kChecked ? Rehearse(job_, memory_, portion_.box) : std::nullopt;
      for (const ir::Box& box : mishap ? mishap->before : std::vector{portion_.box})
        RunTasks(runner, box, tier_ == Tier::kSeq ? "seq" : "native", progress, outcome, seconds, counters);
      if (mishap && !outcome.HasFault() && !progress.IsStopped())
        outcome.AddFault(mishap->index, mishap->message);
    }
    counters.kernel_seconds += seconds;
  }

 private:
  template <class Runner>
  void RunTasks(const Runner& runner, const ir::Box& whole, std::string_view place, Progress& progress,
                Outcome& outcome, double& seconds, Counters& counters) {
    const Cut cut(job_, whole, Progress::TaskLimit(job_, portion_.box));
    for (std::int64_t index = 0; index < cut.Count() && !outcome.HasFault() && !progress.IsStopped();
         ++index) {
      const ir::Box box = cut[index];
      {
        const Timer timer(seconds, {"task", job_.Name(), place, box.Size()});
        runner.Run(box, outcome);
      }
      ++counters.tasks;
      progress.Advance(box.Size());
    }
  }

  const Job& job_;
  const Portion& portion_;
  Tier tier_;
  NativeRunner::Order order_;
  Choice choice_;
  std::vector<std::byte*> memory_;  ///< Byte 0 of each operand's whole shape.
};

}  // namespace

std::vector<std::byte*> FetchToHost(const Job& job, const Reaches& reaches, Counters& counters) {
  std::vector<std::byte*> memory(job.operands.size());
  for (std::size_t index = 0; index < memory.size(); ++index) {
    const Operand& operand = job.operands[index];
    if (!operand.IsData() || operand.bytes == 0) continue;
    const std::size_t owner = operand.twin >= 0 ? operand.twin : index;
    const Operand& held = job.operands[owner];
    memory[index] =
        (held.storage ? held.storage->Fetch(reaches[owner].needed, counters) : held.host) - operand.origin;
  }
  return memory;
}

void MarkWrittenOnHost(const Job& job, const Reaches& reaches) {
  for (std::size_t index = 0; index < reaches.size(); ++index) {
    const Operand& operand = job.operands[index];
    if (operand.storage) operand.storage->MarkWritten(nullptr, reaches[index].written);
  }
}

NativeRunner::Order OrderOf(const Route& route) {
  using enum NativeRunner::Order;
  return route.tier != Tier::kSeq ? kAny : route.is_debugging ? kChecked : kSequential;
}

std::unique_ptr<Share> MakeHostShare(const Job& job, const Portion& portion, const Route& route,
                                     const Choice& choice, Counters& counters) {
  return std::make_unique<HostShare>(job, portion, route, choice, counters);
}

}  // namespace pbricks::runtime

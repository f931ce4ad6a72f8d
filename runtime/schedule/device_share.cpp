#include <algorithm>
#include <array>

#include "pbricks/errors.hpp"
#include "runtime/job/arguments.hpp"
#include "runtime/job/device_join.hpp"
#include "runtime/job/prints.hpp"
#include "runtime/schedule/partition.hpp"
#include "runtime/support/counters.hpp"
#include "runtime/support/trace.hpp"
#include "runtime/support/workers.hpp"

namespace pbricks::runtime {
namespace {

/// Below this, a wait of their own would cost a piece's transfers more than they take.
constexpr std::int64_t kTimedTransfer = 128 << 10;
constexpr int kAttempts = 4;

/// Runs the pieces of a partition. Each slot has a thread and a queue, and takes the next piece
/// through upload, kernel and download, so the three overlap across slots.
class DeviceShare : public Share {
 public:
  DeviceShare(const Job& job, Partition plan, bool joins, Accelerator& device, const Choice& choice,
              Counters& counters)
      : job_(job), plan_(std::move(plan)), device_(device), choice_(choice), code_(*choice.code) {
    if (joins && plan_.boxes.size() == 1) PlanJoin(counters);
    held_.resize(job.operands.size());
    for (std::size_t index = 0; index < held_.size(); ++index) {
      const Operand& operand = job.operands[index];
      if (operand.storage && !plan_.travels[index]) held_[index].pin = Pin(operand.storage);
    }
    slots_.resize(plan_.slots);
    for (Slot& slot : slots_) Equip(slot);
    tables_ = device.Allocate(code_.program.table_bytes);
    for (std::size_t index = 0; index < held_.size(); ++index) Bring(index, counters);
    for (Slot& slot : slots_) slot.queue = device.Lease();
    if (tables_) {
      slots_[0].queue->Upload(*tables_, 0, GatherTables(job, code_.program).Data(),
                              code_.program.table_bytes);
      if (plan_.slots > 1) slots_[0].queue->Wait();
    }
  }

  bool Joins() const override { return join_ != nullptr; }

  void Commit() override {
    for (std::size_t index = 0; index < held_.size(); ++index) {
      const Operand& operand = job_.operands[index];
      if (operand.storage)
        operand.storage->MarkWritten(held_[index].replica.get(), plan_.whole[index].written);
    }
  }

  void Run(Progress& progress, Outcome& outcome, Counters& counters) override {
    try {
      RunPieces(progress, outcome, counters);
      for (std::size_t index = 0; index < held_.size() && !outcome.HasFault(); ++index) {
        const ByteRange written = plan_.whole[index].written;
        const Held& held = held_[index];
        if (!held.block) continue;
        device_.Download(held.host + written.begin, *held.block, written.begin - held.begin, Length(written),
                         counters);
      }
    } catch (const DriverError& error) {
      device_.NoteFailure();
      throw DeviceError(Prefix(job_.GetLocation()) + device_.Name() + " failed: " + error.what());
    }
  }

 private:
  /// An operand's memory. One that stays on the device is in `replica` or `block`, from `begin`.
  struct Held {
    Pin pin;
    std::byte* host = nullptr;
    std::shared_ptr<Replica> replica;
    DeviceBlock block;
    std::int64_t begin = 0;
  };

  struct Slot {
    std::vector<DeviceBlock> blocks;  ///< By operand, if any travels.
    DeviceBlock partials;
    DeviceBlock prints;
    HostBlock host_partials;
    std::uint64_t words_printed = 0;
    Counters counters;
    QueueLease queue;
  };

  /// A target that the device joins into is read and written there, like any other stream.
  void PlanJoin(Counters& counters) {
    join_ = DeviceJoin::For(job_, code_, codegen::PlanDispatches(code_.program, job_.domain, plan_.boxes[0]),
                            device_, counters);
    if (join_ != nullptr) AddTargets(job_, plan_.whole);
  }

  void Equip(Slot& slot) {
    for (std::size_t index = 0; index < held_.size(); ++index) {
      if (!plan_.travels[index]) continue;
      slot.blocks.resize(held_.size());
      slot.blocks[index] = device_.Allocate(plan_.slot_bytes[index]);
    }
    const std::int64_t print_bytes = code_.has_prints ? codegen::kPrintWords * 8 : 0;
    slot.partials = device_.Allocate(plan_.partial_bytes);
    slot.prints = device_.Allocate(print_bytes);
    slot.host_partials = HostBlock(plan_.partial_bytes);
  }

  void Bring(std::size_t index, Counters& counters) {
    const Operand& operand = job_.operands[index];
    const Reach& reach = plan_.whole[index];
    Held& held = held_[index];
    held.host = operand.host;
    if (reach.held.Empty()) return;
    if (plan_.travels[index]) {
      if (operand.storage) held.host = operand.storage->Fetch(reach.needed, counters);
    } else if (operand.storage) {
      held.replica = operand.storage->Place(device_, reach.held, reach.needed,
                                            job_.settings.memory_limit == 0, counters);
      held.begin = held.replica->held.begin;
    } else {
      held.begin = AlignedDown(reach.held).begin;
      held.block = device_.Allocate(reach.held.end - held.begin);
      device_.Upload(*held.block, reach.needed.begin - held.begin, held.host + reach.needed.begin,
                     Length(reach.needed), counters);
    }
  }

  void RunPieces(Progress& progress, Outcome& outcome, Counters& counters) {
    const auto count = static_cast<std::int64_t>(plan_.boxes.size());
    std::vector<Outcome> later(count - 1);
    std::atomic<std::int64_t> next = 0;
    const auto serve = [&](int slot) {
      try {
        // Pieces start in order, so all those below one that faults still run.
        for (std::int64_t piece = 0; !progress.IsStopped() && (piece = next++) < count;) {
          Outcome& own = piece == 0 ? outcome : later[piece - 1];
          RunPiece(slots_[slot], piece, own);
          if (own.HasFault()) next = count;
          progress.Advance(plan_.boxes[piece].Size());
        }
      } catch (...) {
        progress.Stop();
        throw;
      }
    };
    RunTogether(plan_.slots, std::cref(serve));
    for (const Outcome& own : later) outcome.Merge(job_, own);
    const double before = counters.kernel_seconds;
    for (const Slot& slot : slots_) AddCounts(counters, slot.counters);
    std::int64_t elements = 0;
    for (const ir::Box& box : plan_.boxes) elements += box.Size();
    choice_.Record(counters.kernel_seconds - before, elements);
  }

  void RunPiece(Slot& slot, std::int64_t piece, Outcome& outcome) {
    const Reaches& reaches = plan_.reaches[piece];
    std::vector<LaunchArgument> streams(held_.size());
    std::int64_t up = 0;
    std::int64_t down = 0;
    for (std::size_t index = 0; index < held_.size(); ++index) {
      const Held& held = held_[index];
      const bool travels = plan_.travels[index];
      Buffer* buffer = (travels ? slot.blocks[index] : held.replica ? held.replica->block : held.block).get();
      const std::int64_t begin = travels ? AlignedDown(reaches[index].held).begin : held.begin;
      if (buffer != nullptr) streams[index] = {buffer, -begin - job_.operands[index].origin};
      up += travels ? Length(reaches[index].needed) : 0;
      down += travels ? Length(reaches[index].written) : 0;
    }
    const auto is_timed = [&](std::int64_t bytes) {
      return bytes >= (choice_.is_trial ? 1 : kTimedTransfer);
    };
    const auto carry = [&](bool upwards) { Carry(slot, reaches, upwards); };
    const auto carry_apart = [&](bool upwards) {
      const Timer timer(slot.counters.transfer_seconds,
                        {"transfer", upwards ? "upload" : "download", device_.Name(), upwards ? up : down});
      carry(upwards);
      if (!upwards || is_timed(up)) slot.queue->Wait();
    };
    if (up > 0) carry_apart(true);
    RunKernel(slot, plan_.boxes[piece], streams, outcome, [&] {
      if (!is_timed(down)) carry(false);
    });
    if (is_timed(down)) carry_apart(false);
    ++slot.counters.tasks;
    slot.counters.bytes_to_device += up;
    slot.counters.bytes_from_device += down;
  }

  void Carry(Slot& slot, const Reaches& reaches, bool upwards) {
    for (std::size_t index = 0; index < slot.blocks.size(); ++index) {
      const ByteRange range = upwards ? reaches[index].needed : reaches[index].written;
      if (!plan_.travels[index] || range.Empty()) continue;
      std::byte* host = held_[index].host + range.begin;
      const std::int64_t offset = range.begin - AlignedDown(reaches[index].held).begin;
      if (upwards) {
        slot.queue->Upload(*slot.blocks[index], offset, host, Length(range));
      } else {
        slot.queue->Download(host, *slot.blocks[index], offset, Length(range));
      }
    }
  }

  /// `follow` queues what may share the wait for the last dispatch.
  template <class Follow>
  void RunKernel(Slot& slot, const ir::Box& box, std::span<const LaunchArgument> streams, Outcome& outcome,
                 const Follow& follow) {
    const Timer timer(slot.counters.kernel_seconds, {"task", job_.Name(), device_.Name(), box.Size()});
    const codegen::Dispatches dispatches = codegen::PlanDispatches(code_.program, job_.domain, box);
    StagedQueue& queue = *slot.queue;
    for (const codegen::Dispatch& dispatch : dispatches) {
      if (slot.prints) queue.Commands().Fill(*slot.prints, 0, 8, std::array<std::byte, 4>{});
      std::byte* partials = slot.host_partials.Data();
      const std::int64_t wanted = join_ == nullptr ? code_.program.partial_bytes * dispatch.TeamCount() : 0;
      const std::optional<LaunchArgument> direct = queue.Receive(partials, wanted);
      const LaunchArgument records = direct.value_or(LaunchArgument{slot.partials.get()});
      const std::optional<int> status = QueueDispatch(
          job_, code_, dispatch, {streams, tables_.get(), records, slot.prints.get(), join_}, queue);
      if (!direct && wanted > 0) queue.Download(partials, *slot.partials, 0, wanted);
      if (slot.prints) queue.Download(reinterpret_cast<std::byte*>(&slot.words_printed), *slot.prints, 0, 8);
      if (&dispatch == &dispatches.back()) follow();
      queue.Wait();
      if (status) outcome.AddStatus(job_, queue.StatusAt(*status), dispatch);
      if (join_ == nullptr) outcome.AddPartials(job_, code_.program, partials, dispatch.TeamCount());
      if (slot.words_printed > 0) CollectPrints(slot, outcome);
      if (outcome.HasFault()) return;
    }
  }

  void CollectPrints(Slot& slot, Outcome& outcome) {
    std::vector<std::uint64_t> words(PrintWordsUsed(slot.words_printed));
    slot.queue->Download(reinterpret_cast<std::byte*>(words.data()), *slot.prints, 0, 8 * std::ssize(words));
    slot.queue->Wait();
    outcome.AddPrints(job_, words.data());
  }

  const Job& job_;
  Partition plan_;
  Accelerator& device_;
  const Choice choice_;
  const Code& code_;
  const DeviceJoin* join_ = nullptr;
  std::vector<Held> held_;
  DeviceBlock tables_;
  std::vector<Slot> slots_;
};

}  // namespace

std::unique_ptr<Share> MakeDeviceShare(const Job& job, const Portion& portion, Accelerator& device,
                                       const Choice& choice, Counters& counters) {
  // Asking the driver what is free takes longer than a launch, so the first plan hopes for the best.
  const std::size_t memory = std::min<std::size_t>(device.Description().memory, INT64_MAX);
  const std::size_t limit = job.settings.memory_limit;
  auto budget = static_cast<std::int64_t>(limit > 0 ? std::min(limit, memory) : memory);
  for (int attempt = 1;; ++attempt) {
    Partition plan = PlanPartition(job, portion, device, *choice.code, budget);
    try {
      return std::make_unique<DeviceShare>(job, std::move(plan), portion.joins, device, choice, counters);
    } catch (const OutOfMemory&) {
      if (attempt == kAttempts) throw;
      budget = std::min(attempt == 1 ? budget : budget / 2, device.Reclaim() / 16 * 15);
    }
  }
}

}  // namespace pbricks::runtime

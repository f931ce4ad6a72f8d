#include "runtime/auto/auto_kernel.hpp"

#include <algorithm>

#include "ir/definitions.hpp"
#include "runtime/devices/vendors.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/job/effort.hpp"
#include "runtime/job/key.hpp"
#include "runtime/order/dispatcher.hpp"
#include "runtime/support/log.hpp"
#include "runtime/support/process.hpp"

namespace pbricks::runtime {
namespace {

/// The seconds that a kernel must have run, the present launch included, before each compilation starts.
/// The process may have to wait for it at exit, and a device's includes starting the driver.
constexpr double kBeforeCpuCode = 1e-4;
constexpr double kBeforeDeviceCode = 5e-3;

bool IsSafeNatively(const ir::Kernel& kernel) {
  if (!kernel.captures.empty()) return false;
  return !ir::Contains(kernel.body, [&](const ir::Instruction& instruction) {
    using enum ir::SiteKind;
    if (!ir::CanFault(instruction)) return false;
    const ir::SiteKind kind = kernel.sites[instruction.a].kind;
    return kind == kOffset || kind == kDivision || kind == kAssert || kind == kRecursion || kind == kTrap ||
           kind == kContainer;
  });
}

constinit InternTable<AutoKernel, 256> kernels;

}  // namespace

AutoKernel& AutoKernel::Of(CachedKernel& kernel, const Selection& devices) {
  const auto matches = [&](const AutoKernel& known) {
    return &known.kernel_ == &kernel && &known.devices_ == &devices;
  };
  NoteRuntimeStarted();
  return kernels.Get(kernel.GetDigest()[0], matches, kernel, devices);
}

AutoKernel::AutoKernel(CachedKernel& kernel, const Selection& devices)
    : kernel_(kernel), devices_(devices), is_safe_natively_(IsSafeNatively(kernel.Ir())) {}

const Selection& AutoKernel::SelectionOf(Way way) const {
  static const Selection& native = Selection::Named("native");
  if (way <= Way::kNative) return way == Way::kInline ? Selection::Seq() : native;
  return way == Way::kCpu ? Selection::Cpu() : devices_;
}

bool AutoKernel::IsCompiling() const {
  return states_[Way::kCpu] == State::kCompiling || states_[Way::kDevice] == State::kCompiling;
}

Prospect AutoKernel::Survey(const Job& job, const ir::Box& box) const {
  Prospect prospect{box.Size(), TransferSeconds(BorrowedBytes(job))};
  // Native groups are fibers, which are far slower than a compilation.
  const bool runs_natively = job.native.has_value() && is_safe_natively_ && job.group_item < 0;
  prospect.is_open[Way::kInline] = prospect.is_open[Way::kNative] = runs_natively;
  prospect.is_open[Way::kCpu] = !runs_natively || states_[Way::kCpu] == State::kReady;
  const State device = states_[Way::kDevice];
  prospect.is_open[Way::kDevice] = device == State::kReady;
  if (device != State::kFailed) LocateStreams(job, prospect);
  // Data on a device shows that the driver is running, so only the compilation stands against it.
  if (device < State::kReady && prospect.arrival[0] > kCompileSeconds && devices_.Absence().empty()) {
    prospect.is_open[Way::kDevice] = true;
    prospect.arrival[1] = kCompileSeconds;
  }
  const Effort effort = EffortOf(job, box);
  for (const Way way : {Way::kInline, Way::kNative, Way::kCpu, Way::kDevice}) {
    if (prospect.is_open[way]) prospect.work[way] = WorkSeconds(effort, way);
  }
  return prospect;
}

void AutoKernel::LocateStreams(const Job& job, Prospect& prospect) const {
  std::array<std::int64_t, 2> arriving{};
  std::array<std::int64_t, 2> departed{};
  for (std::size_t index = 0; index < job.operands.size(); ++index) {
    const Operand& operand = job.operands[index];
    if (!operand.storage || !operand.IsData()) continue;
    std::array<std::int64_t, 2> held{operand.storage->BytesOn(nullptr), 0};
    if (prospect.is_open[Way::kDevice]) {
      for (const Place& place : devices_.Places())
        held[1] += place.device != nullptr ? operand.storage->BytesOn(place.device) : 0;
    }
    const ir::ParameterUsage& usage = kernel_.GetUsage().parameters[index];
    for (const std::size_t side : {0, 1}) {
      if (usage.loads || !usage.always_written)
        arriving[side] += std::max<std::int64_t>(operand.bytes - held[side], 0);
      if (operand.IsWritable()) departed[side] += held[1 - side];
    }
  }
  for (const std::size_t side : {0, 1}) {
    prospect.arrival[side] = TransferSeconds(arriving[side]);
    prospect.departure[side] = TransferSeconds(departed[side]);
  }
}

Advice AutoKernel::Advise(const Job& job, const ir::Box& box, const Prospect& prospect) {
  const Advice advice = advisor_.Choose(prospect);
  if (states_[Way::kCpu] != State::kUntried && states_[Way::kDevice] > State::kAwaitsDriver) return advice;
  const double seconds = advice.seconds + prospect.arrival[0];
  const double spent = spent_.fetch_add(seconds, std::memory_order_relaxed) + seconds;
  if (spent > kBeforeCpuCode && advice.way < Way::kCpu) Prepare(job, box, Way::kCpu);
  const bool device_may_win = seconds > (OverheadSeconds(Way::kDevice) + prospect.borrowing) / 2;
  if (spent > kBeforeDeviceCode && device_may_win) Prepare(job, box, Way::kDevice);
  return advice;
}

bool AutoKernel::Prepare(const Job& job, const ir::Box& box, Way way) {
  State state = states_[way];
  if (state > State::kAwaitsDriver) return state == State::kReady;
  if (state == State::kAwaitsDriver) devices_.Places();
  Job copy = job;
  copy.Detach();
  for (Operand& operand : copy.operands) operand.storage.reset();
  std::function<void()> compile = [this, box, way, copy = std::move(copy)] { Compile(copy, box, way); };
  if (!states_[way].compare_exchange_strong(state, State::kCompiling)) return false;
  // The dispatcher holds up the exit of the process until the compiler is done.
  Dispatcher::Get().Expect();
  Dispatcher::Get().Add(std::move(compile));
  return false;
}

void AutoKernel::Compile(const Job& job, const ir::Box& box, Way way) noexcept {
  State state = State::kFailed;
  try {
    const InBackground background;
    const Selection& selection = SelectionOf(way);
    const auto has_device = [](const Place& place) { return place.device != nullptr; };
    if (way == Way::kCpu ||
        (selection.Absence().empty() && std::ranges::any_of(selection.Places(), has_device))) {
      Counters ignored;
      for (const Place& place : selection.Places())
        kernel_.On(place.device).Choose(KeyOf(job, box, place.device), ignored);
      state = State::kReady;
    }
  } catch (const NeedsProgramThread&) {
    state = State::kAwaitsDriver;
  } catch (const std::exception& error) {
    Log(LogLevel::kInfo, Prefix(kernel_.Ir().location) + "AutoBrick leaves out '" + SelectionOf(way).Name() +
                             "': " + error.what());
  }
  states_[way] = state;
}

}  // namespace pbricks::runtime

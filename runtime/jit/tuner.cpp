// The compiler proposes a few schedules, and the first one runs. Each of the others in turn fights a Duel
// with the best so far. A challenger is compiled only after the kernel has earned as much time as the last
// compilation took (see Prominence), so tuning never takes more than half of a program's time, and a short
// program never pays for it.
#include "runtime/jit/tuner.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "codegen/compile.hpp"
#include "codegen/llvm/cpu_loader.hpp"
#include "runtime/cache/disk_cache.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/support/log.hpp"
#include "runtime/support/shapes.hpp"
#include "runtime/support/signals.hpp"
#include "runtime/support/trace.hpp"

namespace pbricks::runtime {
namespace {

/// After this many, a failure to load is taken to be the code's fault, not a passing one.
constexpr int kLoadAttempts = 3;

/// The schedules in PBRICKS_SCHEDULE that suit the kernel. Semicolons part them, and `*` stands for the
/// proposals.
std::vector<codegen::Schedule> ForcedSchedules(const ir::Kernel& kernel, const codegen::Target& target,
                                               codegen::Request request) {
  const char* setting = std::getenv("PBRICKS_SCHEDULE");
  if (setting == nullptr) return {};
  std::vector<codegen::Schedule> schedules;
  std::istringstream list(setting);
  for (std::string text; std::getline(list, text, ';');) {
    try {
      request.schedule = text == "*" ? std::nullopt : std::optional(codegen::ParseSchedule(text));
      const codegen::Program program = codegen::Lower(kernel, target, request);
      std::ranges::copy(request.schedule ? std::vector{program.schedule} : program.proposals,
                        std::back_inserter(schedules));
    } catch (const codegen::InvalidSchedule& error) {
      WarnOnce(Prefix(kernel.location) + "PBRICKS_SCHEDULE: " + error.what());
    }
  }
  return schedules;
}

const codegen::Target& TargetOf(const Accelerator* device) {
  static const auto* const kHost = new codegen::Target(codegen::HostTarget());
  return device != nullptr ? device->Description().target : *kHost;
}

std::unique_ptr<Code> Build(const ir::Kernel& kernel, Accelerator* device, const codegen::Request& request,
                            Counters& counters) {
  const std::string place = device != nullptr ? device->Name() : "cpu";
  const Timer timer(counters.compile_seconds, {"compile", kernel.name, place});
  auto code = std::make_unique<Code>();
  code->program = codegen::Lower(kernel, TargetOf(device), request);
  bool compiled = false;
  const std::string binary =
      CompileCached(code->program, device != nullptr ? device->Description().driver_version : "", compiled);
  counters.compilations += compiled ? 1 : 0;
  if (device != nullptr) {
    const BlockedSignals blocked;
    code->module = device->Driver().Load(code->program, binary);
  } else {
    const auto module = std::make_shared<codegen::CpuModule>(binary);
    code->entry = module->Entry();
    code->mapping = module;
  }
  for (const codegen::Argument& argument : code->program.arguments) {
    code->has_status |= argument.kind == codegen::Argument::Kind::kStatus;
    code->has_prints |= argument.kind == codegen::Argument::Kind::kPrints;
  }
  Log(LogLevel::kInfo, Prefix(kernel.location) + (compiled ? "compiled" : "loaded") + " for " + place +
                           " with " + std::to_string(request.facts.shapes.size()) + " shapes and " +
                           std::to_string(request.facts.values.size()) + " values fixed, as '" +
                           Print(code->program.schedule) + "'");
  return code;
}

}  // namespace

TuningMode AskedTuningMode() {
  const char* setting = std::getenv("PBRICKS_TUNE");
  const std::string name = setting != nullptr ? setting : "";
  if (name == "off") return TuningMode::kOff;
  if (name == "eager") return TuningMode::kEager;
  if (name == "all") return TuningMode::kAll;
  if (!name.empty() && name != "on")
    WarnOnce("PBRICKS_TUNE is '" + name + "'; it takes on, eager, all or off");
  return TuningMode::kOn;
}

Variant::Variant(const CachedKernel& kernel, Accelerator* device, codegen::Request request, bool tunes)
    : kernel_(kernel),
      device_(device),
      request_(std::move(request)),
      mode_(AskedTuningMode()),
      tuning_(tunes && mode_ != TuningMode::kOff) {}

void Variant::Pick(Choice& choice, Counters& counters) {
  const std::scoped_lock lock(mutex_);
  if (failed_) throw codegen::Unsupported(failure_);
  try {
    if (tunings_.empty()) Start(counters);
  } catch (const codegen::Unsupported& error) {
    failure_ = error.what();
    failed_ = true;
    throw;
  }
  const int trial = tuning_ ? NextTrial(counters) : -1;
  choice.variant = this;
  choice.is_trial = trial >= 0;
  choice.tuning = choice.is_trial ? trial : best_;
  choice.code = tunings_[choice.tuning].code.get();
}

void Variant::Start(Counters& counters) {
  std::vector<codegen::Schedule> schedules = request_.schedule
                                                 ? std::vector{*request_.schedule}
                                                 : ForcedSchedules(kernel_.Ir(), TargetOf(device_), request_);
  forced_ = !schedules.empty();
  if (tuning_ && !forced_ && mode_ != TuningMode::kAll) {
    if (const auto note = ReadNote(NoteKey())) schedules = {codegen::ParseSchedule(*note)};
  }
  auto code = Compile(schedules.empty() ? std::nullopt : std::optional(schedules[0]), counters);
  for (const codegen::Schedule& schedule : schedules.empty() ? code->program.proposals : schedules)
    tunings_.push_back({schedule});
  tunings_[0].code = std::move(code);
  debt_ *= 2;
  if (tunings_.size() == 1) tuning_ = false;
}

std::unique_ptr<Code> Variant::Compile(std::optional<codegen::Schedule> schedule, Counters& counters) {
  const double begin = Now();
  request_.schedule = schedule;
  try {
    auto code = Build(kernel_.Ir(), device_, request_, counters);
    if (mode_ == TuningMode::kOn) debt_ = std::max(Now() - begin, kCompileSeconds);
    return code;
  } catch (const DriverError& error) {
    if (++load_failures_ < kLoadAttempts || !device_->Trouble().empty()) throw;
    throw codegen::Unsupported(error.what());
  } catch (const codegen::Unsupported&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    throw codegen::Unsupported(std::string("it failed to compile: ") + error.what());
  }
}

int Variant::NextTrial(Counters& counters) {
  if (mode_ == TuningMode::kAll) challenger_ = std::exchange(best_, (best_ + 1) % std::ssize(tunings_));
  Tuning& challenger = tunings_[challenger_];
  if (!challenger.code && debt_ > 0) return -1;
  try {
    if (!challenger.code) challenger.code = Compile(challenger.schedule, counters);
  } catch (const std::runtime_error& error) {
    if (mode_ == TuningMode::kAll) throw;
    Log(LogLevel::kInfo,
        Prefix(kernel_.Ir().location) + "'" + Print(challenger.schedule) + "' is left out: " + error.what());
    EndDuel();
    return -1;
  }
  return mode_ == TuningMode::kAll || duel_.IsChallengersTurn() ? challenger_ : best_;
}

void Variant::Record(const Choice& choice, double seconds, double earned, std::int64_t elements) {
  if (!tuning_.load(std::memory_order_relaxed) || mode_ == TuningMode::kAll) return;
  const std::scoped_lock lock(mutex_);
  debt_ -= earned;
  if (!choice.is_trial || !tuning_ || (choice.tuning != challenger_ && choice.tuning != best_)) return;
  duel_.Record(choice.tuning == challenger_, seconds / static_cast<double>(elements));
  if (!duel_.IsOver()) return;
  Log(LogLevel::kInfo, Prefix(kernel_.Ir().location) + "'" + Print(tunings_[challenger_].schedule) +
                           "' took " +
                           std::to_string(duel_.ChallengersPace() * static_cast<double>(elements) * 1e3) +
                           " ms, " + std::to_string(duel_.Ratio()) + " of the best so far");
  if (duel_.ChallengerWins()) best_ = challenger_;
  EndDuel();
}

void Variant::EndDuel() {
  duel_ = {};
  if (++challenger_ < std::ssize(tunings_)) return;
  tuning_ = false;
  const std::string best = Print(tunings_[best_].schedule);
  if (!forced_) WriteNote(NoteKey(), best);
  Log(LogLevel::kInfo, Prefix(kernel_.Ir().location) + "settled on '" + best + "'");
}

std::string Variant::NoteKey() const {
  std::string key = "tuning";
  const auto append = [&key](auto... numbers) { ((key += ' ' + std::to_string(numbers)), ...); };
  append(kernel_.GetDigest()[0], kernel_.GetDigest()[1], static_cast<int>(request_.math),
         +request_.check_bounds, +request_.aliased, +request_.aligned, +request_.gapped,
         request_.facts.stack_limit);
  for (const auto& [parameter, extents] : request_.facts.shapes) key += Spell(extents);
  for (const auto& [value, bits] : request_.facts.values) append(value.object, value.offset, bits);
  return key + TargetKey(TargetOf(device_));
}

}  // namespace pbricks::runtime

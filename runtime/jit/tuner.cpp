#include "runtime/jit/tuner.hpp"

#include <algorithm>
#include <cstdlib>

#include "codegen/compile.hpp"
#include "codegen/llvm/cpu_loader.hpp"
#include "runtime/jit/disk_cache.hpp"
#include "runtime/jit/kernel_cache.hpp"
#include "runtime/support/log.hpp"
#include "runtime/support/shapes.hpp"
#include "runtime/support/signals.hpp"
#include "runtime/support/trace.hpp"

namespace pbricks::runtime {
namespace {

constexpr int kTrialRuns = 3;
/// A tuning must be this much faster to count as more than noise.
constexpr double kMargin = 0.97;
/// After this many, a failure to load is taken to be the code's fault, not a passing one.
constexpr int kLoadAttempts = 3;

/// How many times as long as a compilation a kernel must run before the next. Negative: never.
double Patience() {
  static const double patience = [] {
    const char* setting = std::getenv("PBRICKS_TUNE");
    const std::string_view name = setting != nullptr ? setting : "";
    if (name == "off" || name == "eager") return name == "off" ? -1 : 0;
    if (!name.empty() && name != "on")
      Log(LogLevel::kWarn, "PBRICKS_TUNE is '" + std::string(name) + "'; it takes on, eager or off");
    return 2;
  }();
  return patience;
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

Variant::Variant(const CachedKernel& kernel, Accelerator* device, codegen::Request request, bool tunes)
    : kernel_(kernel), device_(device), request_(std::move(request)), tuning_(tunes && Patience() >= 0) {}

void Variant::Pick(Choice& choice, Counters& counters) {
  const std::scoped_lock lock(mutex_);
  if (failed_) throw codegen::Unsupported(failure_);
  if (best_code_ == nullptr) {
    try {
      if (tuning_) Recall();
      best_code_ = &Compiled(best_, counters);
    } catch (const codegen::Unsupported& error) {
      failure_ = error.what();
      failed_ = true;
      throw;
    }
    debt_ = 3 * Patience() * compile_seconds_;
    if (best_code_->program.proposals.size() <= 1) tuning_ = false;
  }
  const Code* trial = tuning_ && debt_ <= 0 ? StartTrial(counters) : nullptr;
  choice.variant = this;
  choice.is_trial = trial != nullptr;
  choice.code = choice.is_trial ? trial : best_code_;
  choice.tuning = choice.is_trial ? trial_ : best_;
}

const Code& Variant::Compiled(int tuning, Counters& counters) {
  std::unique_ptr<Code>& code = codes_[tuning];
  if (code) return *code;
  const double begin = Now();
  if (tuning > 0) request_.schedule = codes_.at(0)->program.proposals[tuning];
  try {
    code = Build(kernel_.Ir(), device_, request_, counters);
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
  compile_seconds_ = std::max(Now() - begin, kCompileSeconds);
  return *code;
}

void Variant::Recall() {
  const std::optional<std::string> note = ReadNote(NoteKey());
  if (!note) return;
  request_.schedule = codegen::ParseSchedule(*note);
  tuning_ = false;
}

const Code* Variant::StartTrial(Counters& counters) {
  try {
    return &Compiled(trial_, counters);
  } catch (const std::runtime_error&) {
    EndTrial();
    return nullptr;
  }
}

void Variant::Record(int tuning, bool is_trial, double seconds, std::int64_t elements) {
  if (!tuning_.load(std::memory_order_relaxed)) return;
  const std::scoped_lock lock(mutex_);
  if (!is_trial) debt_ -= seconds;
  if (!is_trial || tuning != trial_ || !tuning_) return;
  const double pace = seconds / static_cast<double>(elements);
  trial_pace_ = trial_runs_++ == 0 ? pace : std::min(trial_pace_, pace);
  const bool hopeless = trial_ > 0 && trial_runs_ > 1 && trial_pace_ > 1.5 * best_pace_;
  if (trial_runs_ < kTrialRuns && !hopeless) return;
  Log(LogLevel::kInfo, Prefix(kernel_.Ir().location) + "tuning " + std::to_string(trial_) + " took " +
                           std::to_string(trial_pace_ * static_cast<double>(elements) * 1e3) + " ms");
  if (trial_ == 0 || trial_pace_ < kMargin * best_pace_) {
    best_ = trial_;
    best_pace_ = trial_pace_;
    best_code_ = codes_[trial_].get();
  }
  EndTrial();
}

void Variant::EndTrial() {
  trial_runs_ = 0;
  debt_ = trial_ > 0 ? Patience() * compile_seconds_ : 0;
  if (++trial_ < std::ssize(codes_.at(0)->program.proposals)) return;
  tuning_ = false;
  WriteNote(NoteKey(), Print(best_code_->program.schedule));
  Log(LogLevel::kInfo,
      Prefix(kernel_.Ir().location) + "settled on '" + Print(best_code_->program.schedule) + "'");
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

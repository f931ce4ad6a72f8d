// Options, Report and text as they cross into the library. No standard-library type crosses, so a program's
// build flags cannot change a layout. Each struct begins with its size, ends without padding, and grows only
// at its end: either side uses the fields that both know, and leaves the others at their defaults.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "pbricks/options.hpp"

namespace pbricks::detail {
inline namespace abi2 {

/// Borrowed characters.
struct Text {
  const char* data = "";
  std::size_t size = 0;
};

/// A string of the caller's that the library may assign to.
struct TextSink {
  void* string = nullptr;
  void (*assign)(void* string, Text text) = nullptr;
};

inline TextSink SinkFor(std::string& string) {
  return {&string, [](void* to, Text text) { static_cast<std::string*>(to)->assign(text.data, text.size); }};
}

/// A borrowed function object, which the library copies if it must outlive the call.
struct PlainProgress {
  const void* function = nullptr;  ///< Null if there is none.
  bool (*call)(const void* function, double share) = nullptr;
  const void* (*copy)(const void* function) = nullptr;
  void (*destroy)(const void* copy) = nullptr;
};

struct PlainOptions {
  std::uint32_t size = sizeof(PlainOptions);
  Math math = Math::kExact;
  bool allow_fallback = true;
  bool check_bounds = true;
  bool check_races = true;
  Text provider;
  PlainProgress progress;
  std::int32_t recursion_depth = 64;
  std::uint64_t memory_limit = 0;
};

inline PlainProgress ToPlain(const std::function<bool(double)>& progress) {
  using Function = std::function<bool(double)>;
  if (!progress) return {};
  return {&progress,
          [](const void* function, double share) { return (*static_cast<const Function*>(function))(share); },
          [](const void* function) -> const void* {
            return new Function(*static_cast<const Function*>(function));
          },
          [](const void* copy) { delete static_cast<const Function*>(copy); }};
}

/// It points into `options`.
inline PlainOptions ToPlain(const Options& options) {
  PlainOptions plain;
  plain.math = options.math;
  plain.allow_fallback = options.allow_fallback;
  plain.check_bounds = options.check_bounds;
  plain.check_races = options.check_races;
  plain.provider = {options.provider.data(), options.provider.size()};
  plain.progress = ToPlain(options.progress);
  plain.memory_limit = options.memory_limit;
  plain.recursion_depth = options.recursion_depth;
  return plain;
}

/// KernelInfo::read_options. `to` is the library's, and may be longer than these headers know.
inline void ReadOptions(const void* options, PlainOptions* to) {
  const PlainOptions plain = ToPlain(*static_cast<const Options*>(options));
  __builtin_memcpy(static_cast<void*>(to), &plain, to->size < plain.size ? to->size : plain.size);
}

struct PlainReport {
  std::uint32_t size = sizeof(PlainReport);
  TextSink provider;
  TextSink fallback_reason;
  std::int32_t tasks = 0;
  std::int32_t compilations = 0;
  std::int64_t bytes_to_device = 0;
  std::int64_t bytes_from_device = 0;
  double compile_seconds = 0;
  double transfer_seconds = 0;
  double kernel_seconds = 0;
};

/// Lends a Report to one call into the library. The report is complete when the expression ends.
class ReportSink {
 public:
  explicit ReportSink(Report& report) : report_(&report) {
    plain_.provider = SinkFor(report.provider);
    plain_.fallback_reason = SinkFor(report.fallback_reason);
  }
  ReportSink(const ReportSink&) = delete;
  ReportSink& operator=(const ReportSink&) = delete;
  ~ReportSink() {
    report_->tasks = plain_.tasks;
    report_->compilations = plain_.compilations;
    report_->bytes_to_device = plain_.bytes_to_device;
    report_->bytes_from_device = plain_.bytes_from_device;
    report_->compile_seconds = plain_.compile_seconds;
    report_->transfer_seconds = plain_.transfer_seconds;
    report_->kernel_seconds = plain_.kernel_seconds;
  }

  PlainReport* Get() { return &plain_; }

 private:
  Report* report_;
  PlainReport plain_;
};

}  // namespace abi2
}  // namespace pbricks::detail

// The entries of release 0.1.0 that carry a standard-library type. The present headers no longer declare
// them, so each is exported under its old symbol. It converts its arguments and calls its successor.
#include "runtime/api/abi1.hpp"

#include <string_view>
#include <vector>

#include "pbricks/algorithms/detail/passes.hpp"
#include "pbricks/cluster/detail/interface.hpp"
#include "pbricks/providers.hpp"
#include "runtime/api/convert.hpp"
#include "runtime/api/events.hpp"

namespace pbricks::runtime::abi1 {
namespace {

/// Gives `call` a PlainReport, and adds what it finds there to `report`.
template <class Call>
void Receive(Report& report, const Call& call) {
  detail::PlainReport plain;
  plain.provider = detail::SinkFor(report.provider);
  plain.fallback_reason = detail::SinkFor(report.fallback_reason);
  call(&plain);
  AddCounts(report, plain);
}

}  // namespace

detail::PlainOptions ToPlain(const Options& options) {
  return {.math = options.math,
          .allow_fallback = options.allow_fallback,
          .check_bounds = options.check_bounds,
          .check_races = options.check_races,
          .provider = TextOf(options.provider),
          .progress = detail::ToPlain(options.progress),
          .recursion_depth = options.recursion_depth,
          .memory_limit = options.memory_limit};
}

PBRICKS_API void RunBrick(
    const detail::BrickInfo& brick, const detail::Argument* arguments,
    Report& report) __asm__("_ZN7pbricks6detail8RunBrickERKNS0_9BrickInfoEPKNS0_8ArgumentERNS_6ReportE");
void RunBrick(const detail::BrickInfo& brick, const detail::Argument* arguments, Report& report) {
  Receive(report, [&](detail::PlainReport* plain) { detail::RunBrick(brick, arguments, plain); });
}

PBRICKS_API void WaitForEvent(detail::Counted* event, std::uint32_t /*version*/, Report& report) __asm__(
    "_ZN7pbricks6detail12WaitForEventEPNS0_7CountedEjRNS_6ReportE");
void WaitForEvent(detail::Counted* event, std::uint32_t /*version*/, Report& report) {
  Receive(report, [&](detail::PlainReport* plain) { detail::WaitForEvent(event, plain); });
}

PBRICKS_API void
RunAcrossRanks(detail::Transport& transport, const detail::BrickInfo& brick, const detail::Argument* arguments, Report& report) __asm__(
    "_ZN7pbricks6detail14RunAcrossRanksERNS0_9TransportERKNS0_9BrickInfoEPKNS0_8ArgumentERNS_6ReportE");
void RunAcrossRanks(detail::Transport& transport, const detail::BrickInfo& brick,
                    const detail::Argument* arguments, Report& report) {
  Receive(report,
          [&](detail::PlainReport* plain) { detail::RunAcrossRanks(transport, brick, arguments, plain); });
}

PBRICKS_API void
RunOnPieces(detail::Transport& transport, const detail::BrickInfo& brick, const detail::Argument* arguments, Report& report) __asm__(
    "_ZN7pbricks6detail11RunOnPiecesERNS0_9TransportERKNS0_9BrickInfoEPKNS0_8ArgumentERNS_6ReportE");
void RunOnPieces(detail::Transport& transport, const detail::BrickInfo& brick,
                 const detail::Argument* arguments, Report& report) {
  Receive(report,
          [&](detail::PlainReport* plain) { detail::RunOnPieces(transport, brick, arguments, plain); });
}

PBRICKS_API detail::Counted* MakeDoneEvent(const Report& report) __asm__(
    "_ZN7pbricks6detail13MakeDoneEventERKNS_6ReportE");
detail::Counted* MakeDoneEvent(const Report& report) {
  Counters counters{report.provider, report.fallback_reason};
  AddCounts(counters, report);
  return DoneEvent(std::move(counters));
}

PBRICKS_API void AddReport(Report& total,
                           const Report& part) __asm__("_ZN7pbricks6detail9AddReportERNS_6ReportERKS1_");
void AddReport(Report& total, const Report& part) { detail::AddReport(total, part); }

PBRICKS_API bool RanOnHost(const Report& report) __asm__("_ZN7pbricks6detail9RanOnHostERKNS_6ReportE");
bool RanOnHost(const Report& report) { return detail::RanOnHost(report); }

[[noreturn]] PBRICKS_API void RefuseArgument(const char* function, const std::string& problem) __asm__(
    "_ZN7pbricks6detail14RefuseArgumentEPKcRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE");
void RefuseArgument(const char* function, const std::string& problem) {
  detail::RefuseArgument(function, problem);
}

PBRICKS_API void SetProvider(std::string_view name) __asm__(
    "_ZN7pbricks11SetProviderESt17basic_string_viewIcSt11char_traitsIcEE");
void SetProvider(std::string_view name) { pbricks::SetProvider(name); }

PBRICKS_API std::string CurrentProvider() __asm__("_ZN7pbricks15CurrentProviderB5cxx11Ev");
std::string CurrentProvider() { return pbricks::CurrentProvider(); }

PBRICKS_API bool IsAvailable(std::string_view name, std::string* reason) __asm__(
    "_ZN7pbricks11IsAvailableESt17basic_string_viewIcSt11char_traitsIcEEPNSt7__cxx1112basic_stringIcS2_"
    "SaIcEEE");
bool IsAvailable(std::string_view name, std::string* reason) { return pbricks::IsAvailable(name, reason); }

PBRICKS_API std::vector<DeviceInfo> Devices() __asm__("_ZN7pbricks7DevicesEv");
std::vector<DeviceInfo> Devices() {
  std::vector<DeviceInfo> devices;
  for (const pbricks::DeviceInfo& device : pbricks::Devices())
    devices.push_back({device.provider, device.index, device.name, device.memory});
  return devices;
}

}  // namespace pbricks::runtime::abi1

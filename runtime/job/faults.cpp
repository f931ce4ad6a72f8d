#include "runtime/job/faults.hpp"

namespace pbricks::runtime {
namespace {

std::string Counted(std::int64_t count, const char* one, const char* many) {
  return std::to_string(count) + ' ' + (count == 1 ? one : many);
}

std::string BadIndex(const Job& job, const ir::Site& site, std::int64_t value, const std::string& unit,
                     ir::Measure measure) {
  if (site.parameter >= 0 && job.operands[site.parameter].mapped) {
    return "used entry " + std::to_string(value) + " of " + job.Describe(site.parameter) +
           ", which is outside its row; entries count from 0 to Arity() - 1";
  }
  const ir::ParameterKind kind =
      site.parameter >= 0 ? job.operands[site.parameter].kind : ir::ParameterKind::kItem;
  const bool reads = kind == ir::ParameterKind::kInput || kind == ir::ParameterKind::kGather;
  const std::string counted = measure == ir::Measure::kSize ? "element" : unit;
  return (reads ? "read " : "used ") + unit + ' ' + std::to_string(value) + " of " +
         job.Describe(site.parameter) + ", which has " +
         Counted(job.ExtentsOf(site.parameter).Get(measure), counted.c_str(), (counted + 's').c_str());
}

std::string Deed(const Job& job, const ir::Site& site, std::int64_t value) {
  using enum ir::SiteKind;
  const std::string number = std::to_string(value);
  const std::string detail = site.text.empty() ? "" : ": " + site.text;
  switch (site.kind) {
    case kFlatIndex: return BadIndex(job, site, value, "index", ir::Measure::kSize);
    case kIndexX: return BadIndex(job, site, value, "column", ir::Measure::kWidth);
    case kIndexY: return BadIndex(job, site, value, "row", ir::Measure::kHeight);
    case kIndexZ: return BadIndex(job, site, value, "plane", ir::Measure::kDepth);
    case kRank:
      return "gave " + Counted(value, "index", "indices") + " to " + job.Describe(site.parameter) +
             ", which has " + Counted(job.ExtentsOf(site.parameter).rank, "axis", "axes");
    case kIntOverflow: return "asked for " + number + " as an int; Index() and Size() have 64 bits";
    case kLane: return "named lane or local index " + number + ", which is outside its group";
    case kOffset:
      return "reached byte " + number + " of " + (site.text.empty() ? "an array" : site.text) +
             ", which is out of range";
    case kContainer:
      if (site.parameter < 0) return "used index " + number + ", which is outside " + site.text;
      return "used index " + number + " of " + site.text + ", which has " +
             Counted(job.ExtentsOf(site.parameter).Size(), "element", "elements");
    case kMisuse: return site.text;
    case kDivision: return value == 0 ? "divided an integer by zero" : "divided the lowest integer by -1";
    case kThrow: return "threw an exception" + detail;
    case kAssert: return "failed an assertion" + detail;
    case kRecursion:
      return "recursed deeper than " + std::to_string(job.settings.recursion_depth) +
             " calls; raise Options::recursion_depth";
    default: return "stopped" + detail;
  }
}

}  // namespace

std::string DescribeFault(const Job& job, std::int64_t index, const ir::Site& site, std::int64_t value) {
  return DescribeFault(job, index, site.location, Deed(job, site, value));
}

std::string DescribeFault(const Job& job, std::int64_t index, const ir::Location& location,
                          const std::string& deed) {
  return Prefix(location.file.empty() ? job.GetLocation() : location) + "element " + std::to_string(index) +
         ' ' + deed;
}

std::string MixedReductionDeed(const Job& job, int parameter) {
  return "used a second operator on " + job.Describe(parameter) + "; give each operator its own Reduce";
}

}  // namespace pbricks::runtime

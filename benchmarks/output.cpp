#include "benchmarks/output.hpp"

namespace benchmark {
namespace {

constexpr const char* kColumns = "%-26s %-8s %10s %14s  %-26s %10s %10s %9s  %s\n";

std::string Format(const char* format, double number) {
  char text[32];
  std::snprintf(text, sizeof text, format, number);
  return text;
}

std::string Duration(double seconds) {
  if (seconds == 0) return "";
  return seconds < 1e-4 ? Format("%.2f us", seconds * 1e6) : Format("%.3f ms", seconds * 1e3);
}

const char* Verdict(const Finding& finding) {
  if (finding.failed) return "FAILED";
  if (!finding.value || finding.bound == 0) return "";
  return (finding.unit == "x" ? *finding.value >= finding.bound : *finding.value <= finding.bound) ? "met"
                                                                                                   : "SHORT";
}

std::string Quoted(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    char escape[8];
    std::snprintf(escape, sizeof escape, c < ' ' || c == '"' || c == '\\' ? "\\u%04x" : "%c", c);
    quoted += escape;
  }
  return quoted + '"';
}

}  // namespace

void PrintHeading() {
  std::printf(kColumns, "row", "provider", "pbricks", "rate", "against", "its time", "result", "target", "");
}

void PrintFinding(const Finding& finding) {
  const std::string unit = finding.unit == "x" ? "x" : " " + finding.unit;
  const std::string rate = finding.work > 0 && finding.seconds > 0
                               ? Format("%.1f ", finding.work / finding.seconds) + finding.work_unit + "/s"
                               : "";
  const std::string result = finding.value ? Format("%.2f", *finding.value) + unit : "";
  const std::string target =
      finding.bound > 0 ? Format(unit == "x" ? "%.2f" : "<%.0f", finding.bound) + unit : "";
  const std::string remark = Verdict(finding) + (finding.note.empty() ? "" : " " + finding.note);
  std::printf(kColumns, finding.row.c_str(), finding.provider.c_str(), Duration(finding.seconds).c_str(),
              rate.c_str(), finding.against.c_str(), Duration(finding.peer_seconds).c_str(), result.c_str(),
              target.c_str(), remark.c_str());
  std::fflush(stdout);
}

void WriteJson(std::FILE* file, const Finding& finding) {
  const auto positive = [](double number) { return number > 0 ? Format("%.6g", number) : "null"; };
  const std::pair<const char*, std::string> fields[] = {
      {"row", Quoted(finding.row)},
      {"provider", Quoted(finding.provider)},
      {"against", Quoted(finding.against)},
      {"set", Quoted(finding.set)},
      {"value", finding.value ? Format("%.6g", *finding.value) : "null"},
      {"unit", Quoted(finding.unit)},
      {"target", positive(finding.bound)},
      {"verdict", Quoted(Verdict(finding))},
      {"seconds", positive(finding.seconds)},
      {"peer_seconds", positive(finding.peer_seconds)},
      {"work", positive(finding.work)},
      {"work_unit", Quoted(finding.work_unit)},
      {"note", Quoted(finding.note)},
  };
  for (const auto& field : fields) {
    std::fprintf(file, "%s\"%s\": %s", &field == fields ? "{" : ", ", field.first, field.second.c_str());
  }
  std::fputs("}\n", file);
  std::fflush(file);
}

}  // namespace benchmark

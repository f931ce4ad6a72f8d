#include "codegen/runner.hpp"

#include <chrono>
#include <cstdlib>

#include "codegen/dump.hpp"
#include "ir/format/text.hpp"
#include "ir/format/verify.hpp"

namespace pbricks::codegen {
namespace {

bool AskedToVerify() {
  const char* setting = std::getenv("PBRICKS_VERIFY");
  return setting != nullptr && std::string_view(setting) == "1";
}

}  // namespace

Runner::Runner(PassWatcher watcher)
    : watcher_(std::move(watcher)), verifies_(AskedToVerify()), logs_(Dumping()) {}

void Runner::Run(std::string_view name, const ir::Kernel& kernel, const std::function<void()>& pass) {
  // The text form hides what a pass renumbers without changing.
  const auto text = [&] { return watcher_ || logs_ ? ir::Print(kernel) : ""; };
  const std::string before = text();
  const auto start = std::chrono::steady_clock::now();
  pass();
  const auto time =
      std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::steady_clock::now() - start);
  const std::string after = text();
  const bool changed = after != before;
  if (watcher_ && changed) watcher_(name);
  Note(std::string(name) + ": " + std::to_string(time.count()) + " us" + (changed ? "" : ", no change"));
  if (logs_ && changed) log_ += after + "\n";
  try {
    if (verifies_) ir::Verify(kernel);
  } catch (const ir::InvalidKernel& error) {
    Finish(kernel);
    throw ir::InvalidKernel("after the pass " + std::string(name) + ": " + error.what());
  }
}

void Runner::Note(const std::string& line) {
  if (logs_) log_ += "; " + line + "\n";
}

void Runner::Finish(const ir::Kernel& kernel) const {
  if (logs_) Dump(kernel, "passes.txt", log_);
}

}  // namespace pbricks::codegen

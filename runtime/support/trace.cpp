#include "runtime/support/trace.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <boost/nowide/utf/utf.hpp>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <system_error>

#include "runtime/support/log.hpp"
#include "runtime/support/process.hpp"

namespace pbricks::runtime {
namespace {

/// A byte that is no part of a UTF-8 character, as in some file names, is escaped as if it were Latin-1.
std::string Quoted(std::string_view text) {
  namespace utf = boost::nowide::utf;
  std::string quoted = "\"";
  for (const char *at = text.data(), *const end = at + text.size(); at != end;) {
    const char* const start = at;
    const utf::code_point letter = utf::utf_traits<char>::decode(at, end);
    if (utf::is_valid_codepoint(letter) && letter >= ' ' && letter != '"' && letter != '\\') {
      quoted.append(start, at);
      continue;
    }
    std::array<char, 8> escape{};
    std::snprintf(escape.data(), escape.size(), "\\u%04x", static_cast<unsigned char>(*start));
    quoted += escape.data();
    at = start + 1;
  }
  return quoted + '"';
}

/// Whole numbers keep the user's locale out of the file.
std::string Microseconds(double seconds) {
  const auto nanoseconds = static_cast<std::int64_t>(seconds * 1e9);
  return std::to_string(nanoseconds / 1000) + '.' + std::to_string(1000 + nanoseconds % 1000).substr(1);
}

/// A JSON array of trace events. Each overwrites the closing bracket, so the file is always whole.
class TraceFile {
 public:
  explicit TraceFile(const char* path)
      : path_(path), descriptor_(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
    NoteRuntimeStarted();
    if (descriptor_ < 0) Complain();
  }

  void Append(const std::string& event) {
    const std::scoped_lock lock(mutex_);
    if (descriptor_ < 0) return;
    const std::string text = (end_ == 0 ? "[\n" : ",\n") + event + "\n]\n";
    if (pwrite(descriptor_, text.data(), text.size(), end_) == static_cast<ssize_t>(text.size())) {
      end_ += static_cast<off_t>(text.size()) - 3;
    } else {
      Complain();
    }
  }

 private:
  void Complain() const {
    WarnOnce("cannot write the trace to " + path_ + ": " + std::generic_category().message(errno));
  }

  std::string path_;
  int descriptor_;
  std::mutex mutex_;
  off_t end_ = 0;
};

TraceFile* OpenTrace() {
  const char* path = std::getenv("PBRICKS_TRACE");
  return path != nullptr && *path != '\0' ? new TraceFile(path) : nullptr;
}

}  // namespace

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Trace(const Activity& activity, double begin, double end) noexcept try {
  if (InForkedChild()) return;
  static TraceFile* const kFile = OpenTrace();
  if (kFile == nullptr) return;
  kFile->Append(R"({"ph":"X","cat":)" + Quoted(activity.category) + R"(,"name":)" + Quoted(activity.name) +
                R"(,"pid":)" + std::to_string(getpid()) + R"(,"tid":)" + std::to_string(gettid()) +
                R"(,"ts":)" + Microseconds(begin) + R"(,"dur":)" + Microseconds(end - begin) +
                R"(,"args":{"on":)" + Quoted(activity.place) + R"(,"amount":)" +
                std::to_string(activity.amount) + "}}");
} catch (const std::bad_alloc&) {
  // A gap in the trace is better than a failed launch.
}

}  // namespace pbricks::runtime

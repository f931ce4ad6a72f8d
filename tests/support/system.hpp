// Folders, environment variables and other programs, for tests.
#pragma once

#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

namespace pbricks::test {

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "pbricks-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& Path() const { return path_; }
  std::vector<std::filesystem::path> Files() const {
    return {std::filesystem::directory_iterator(path_), std::filesystem::directory_iterator()};
  }

 private:
  std::filesystem::path path_;
};

/// Sets an environment variable until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

inline std::string ReadFile(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

struct Finished {
  int status = 0;      ///< The exit code, or -1 after a signal.
  std::string output;  ///< Standard output and standard error.

  bool Says(const std::string& part) const { return output.find(part) != std::string::npos; }
};

/// A program that runs beside the test until Finish.
class Process {
 public:
  explicit Process(const std::vector<std::string>& words) {
    std::string command = "exec";
    for (const std::string& word : words) {
      command += " '";
      for (const char letter : word)
        command += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
      command += "'";
    }
    pipe_ =
        popen((command + " 2>&1").c_str(), "re");  // NOLINT(bugprone-command-processor): every word is quoted
    if (pipe_ == nullptr) throw std::runtime_error("cannot start " + words.at(0));
  }

  Finished Finish() const {
    Finished finished;
    for (int letter = 0; (letter = std::fgetc(pipe_)) != EOF;) finished.output += static_cast<char>(letter);
    const int status = pclose(pipe_);
    finished.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    return finished;
  }

 private:
  std::FILE* pipe_;
};

}  // namespace pbricks::test

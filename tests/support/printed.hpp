#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>

namespace pbricks::test {

/// The first kilobyte of what `action` writes to standard output.
template <class Action>
std::string Printed(const Action& action) {
  std::fflush(stdout);
  std::FILE* captured = std::tmpfile();
  const int saved = dup(STDOUT_FILENO);
  dup2(fileno(captured), STDOUT_FILENO);
  action();
  std::fflush(stdout);
  dup2(saved, STDOUT_FILENO);
  close(saved);
  std::string text(1024, '\0');
  text.resize(pread(fileno(captured), text.data(), text.size(), 0));
  std::fclose(captured);
  return text;
}

}  // namespace pbricks::test

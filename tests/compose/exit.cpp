// Forks, and then ends, while an AutoBrick's kernel is being compiled.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <pbricks/pbricks.hpp>
#include <vector>

namespace {

bool RunsOn(const char* provider) {
  std::vector<int> out(1 << 19);
  const pbricks::Report report =
      pbricks::AutoBrick([](pbricks::OutputStream<int> o) { o.Write(o.X() ^ 5); }).GetResults(out);
  return out[8] == 13 && (provider == nullptr || report.provider == provider);
}

}  // namespace

int main() {
  setenv("PBRICKS_CACHE_MB", "0", 1);  // So that there is something to compile.
  if (!RunsOn(nullptr)) return 1;
  if (fork() == 0) return RunsOn("seq") ? 0 : 1;
  int status = 1;
  wait(&status);
  return status == 0 ? 0 : 1;
}
